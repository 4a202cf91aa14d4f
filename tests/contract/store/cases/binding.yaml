# Each story has a class of its own, so that none takes another's volume.

# A dynamic volume, from the request to its release
- {create: pvc/dynamic, with: {spec: {storageClassName: dynamic}}}
- {create: sc/dynamic}
- {await: pvc/dynamic, has: {metadata: {annotations: {volume.kubernetes.io/storage-provisioner: contract.test, volume.beta.kubernetes.io/storage-provisioner: contract.test}}}}
- create: pv/dynamic
  with:
    metadata: {annotations: {pv.kubernetes.io/provisioned-by: contract.test}}
    spec:
      storageClassName: dynamic
      capacity: {storage: 2Gi}
      persistentVolumeReclaimPolicy: Delete
      claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: default, name: dynamic, uid: "@uid pvc/dynamic"}
- {await: pvc/dynamic, has: {spec: {volumeName: dynamic}, status: {phase: Bound, capacity: {storage: 2Gi}, accessModes: [ReadWriteOnce]}}}
- {await: pv/dynamic, has: {status: {phase: Bound}}}
# A second volume for the same claim is released, so that its provisioner deletes it.
- create: pv/surplus
  with:
    metadata: {annotations: {pv.kubernetes.io/provisioned-by: contract.test}}
    spec: {storageClassName: dynamic, persistentVolumeReclaimPolicy: Delete, claimRef: {namespace: default, name: dynamic, uid: "@uid pvc/dynamic"}}
- {await: pv/surplus, has: {status: {phase: Released}}}
# A bound volume outlasts its deletion.
- {delete: pv/dynamic}
- {get: pv/dynamic, has: {metadata: {finalizers: [kubernetes.io/pv-protection]}, status: {phase: Bound}}}
- {delete: pvc/dynamic, has: {metadata: {deletionTimestamp: "@any"}}}
- {release: pvc/dynamic}
- {await: pvc/dynamic, gone: true}
- {await: pv/dynamic, gone: true}

# The smallest static volume that fits
- {create: pv/small, with: {spec: {storageClassName: static, capacity: {storage: 512Mi}}}}
- {create: pv/raw, with: {spec: {storageClassName: static, volumeMode: Block}}}
- {create: pv/read-only, with: {spec: {storageClassName: static, accessModes: [ReadOnlyMany]}}}
- {create: pv/large, with: {metadata: {labels: {disk: fast}}, spec: {storageClassName: static, capacity: {storage: 9Gi}}}}
- {create: pv/other-class, with: {spec: {storageClassName: other}}}
- {create: pv/fits, with: {spec: {storageClassName: static, capacity: {storage: 3Gi}}}}
- {await: pv/large, has: {status: {phase: Available}}}
- {await: pv/fits, has: {status: {phase: Available}}}
- {create: pvc/static, with: {spec: {storageClassName: static}}}
- {await: pvc/static, has: {spec: {volumeName: fits}, status: {phase: Bound, capacity: {storage: 3Gi}}}}
- {await: pv/fits, has: {spec: {claimRef: {name: static, uid: "@uid pvc/static"}}, status: {phase: Bound}}}
- {create: pvc/picky, with: {spec: {storageClassName: static, resources: {requests: {storage: 1Mi}}, selector: {matchLabels: {disk: fast}}}}}
- {await: pvc/picky, has: {spec: {volumeName: large}, status: {phase: Bound}}}

# A retained volume is released, and bound again with its growth still pending.
- {patch: pv/fits, with: {metadata: {annotations: {volume.alpha.kubernetes.io/pre-resize-capacity: 2Gi}}}}
- {delete: pvc/static}
- {release: pvc/static}
- {await: pv/fits, has: {status: {phase: Released}}}
- {await: pvc/static, gone: true}
- {patch: pv/fits, with: {spec: {claimRef: null}}}
- {await: pv/fits, has: {status: {phase: Available}}}
- {create: pvc/again, with: {spec: {storageClassName: static, volumeName: fits}}}
- {await: pvc/again, has: {status: {phase: Bound, capacity: {storage: 2Gi}}}}

# A claim that loses its volume
- {delete: pv/fits}
- {patch: pv/fits, with: {metadata: {finalizers: null}}}
- {await: pvc/again, has: {status: {phase: Lost, capacity: null}}}

# A volume kept for one claim goes to no other, whatever its class.
- {create: pv/kept, with: {spec: {storageClassName: kept, claimRef: {namespace: default, name: heir}}}}
- {await: pv/kept, has: {status: {phase: Available}}}
- {create: pvc/stranger, with: {spec: {storageClassName: kept}}}
- {create: pvc/heir, with: {spec: {storageClassName: unlike}}}
- {await: pvc/heir, has: {spec: {volumeName: kept}, status: {phase: Bound}}}
- {get: pvc/stranger, has: {status: {phase: Pending}}}

# The default class
- {create: sc/usual, with: {metadata: {annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}}
- {await: sc/usual, has: {provisioner: contract.test}}
- {create: pvc/classless, dry: true, with: {spec: {storageClassName: ""}}, has: {spec: {storageClassName: ""}}}
- {create: pvc/usual, varies: true}
- {await: pvc/usual, varies: true, has: {spec: {storageClassName: usual}}}
- {delete: sc/usual}

# The old annotation names a class, and comes before the field.
- {create: sc/annotated, with: {allowVolumeExpansion: true}}
- {create: pvc/annotated, with: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: annotated}}}}
- {await: pvc/annotated, has: {metadata: {annotations: {volume.kubernetes.io/storage-provisioner: contract.test}}}}
- {create: pv/annotated, with: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: annotated}}, spec: {storageClassName: ignored}}}
- {await: pvc/annotated, has: {spec: {volumeName: annotated}, status: {phase: Bound}}}
- {patch: pvc/annotated, with: {spec: {resources: {requests: {storage: 2Gi}}}}, dry: true}
- {patch: pvc/annotated, with: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: other}}}, code: 422, says: immutable}
- {patch: pvc/annotated, with: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: null}}}, code: 422, says: immutable}
- {patch: pvc/annotated, with: {spec: {storageClassName: other}}, code: 422, says: names the class}
- {patch: pvc/annotated, with: {metadata: {annotations: {volume.beta.kubernetes.io/storage-class: null}}, spec: {storageClassName: annotated}}}

# A claim that lost its volume is bound again when that is made anew.
- {create: pv/remade, with: {spec: {storageClassName: remade}}}
- {await: pv/remade, has: {status: {phase: Available}}}
- {create: pvc/remade, with: {spec: {storageClassName: remade}}}
- {await: pvc/remade, has: {status: {phase: Bound}}}
- {delete: pv/remade}
- {patch: pv/remade, with: {metadata: {finalizers: null}}}
- {await: pvc/remade, has: {status: {phase: Lost}}}
- {create: pv/remade, with: {spec: {storageClassName: remade, claimRef: {namespace: default, name: remade, uid: "@uid pvc/remade"}}}}
- {await: pvc/remade, has: {status: {phase: Bound, capacity: {storage: 1Gi}}}}
- {await: pv/remade, has: {status: {phase: Bound}}}

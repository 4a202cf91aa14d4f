apiVersion: v2
name: orlop
description: A CSI driver in one process per node, whose volumes grow before they fill
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [storage, csi, snapshots, lvm, nfs]

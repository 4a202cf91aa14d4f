# A service on a volume that grows by itself, and gets a snapshot every hour.
services:
  app:
    image: busybox
    command: [sh, -c, "trap exit TERM; while :; do date >>/data/log; sleep 1; done"]
    restart: always
    volumes:
      - data:/data

volumes:
  data:
    driver: orlop
    # These count only when the volume is made. If you edit them, Compose may offer to make it
    # anew, which destroys its data: use "orlop grow" and "orlop set" instead.
    driver_opts:
      size: "1Gi"
      limit: "100Gi"
      snapshots: "@hourly"
      keep: "hourly=24,daily=7"

apiVersion: backups.example.com/v1
kind: BackupPlan
metadata:
  name: database
spec:
  vault: offsite
  paths: [/var/lib/db, /etc/db]
  interval: 6h
  paused: true

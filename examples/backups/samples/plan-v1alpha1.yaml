apiVersion: backups.example.com/v1alpha1
kind: BackupPlan
metadata:
  name: photos
spec:
  path: /srv/photos
  every: 24h

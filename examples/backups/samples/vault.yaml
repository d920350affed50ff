apiVersion: backups.example.com/v1
kind: Vault
metadata:
  name: offsite
spec:
  url: s3://backups/offsite
  capacity: 500Gi

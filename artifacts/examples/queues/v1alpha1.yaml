apiVersion: messaging.example.com/v1alpha1
kind: Queue
metadata:
  name: emails
spec:
  workers: 2
  mode: once
  ttl: 90m

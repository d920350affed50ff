apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    description: Serves the shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: registry.example.com/web:1.0
        ports:
        - containerPort: 8080
        resources:
          requests: {cpu: 0.5}
        volumeMounts:
        - {name: cache, mountPath: /cache, readOnly: false}
      volumes:
      - {name: cache, emptyDir: {}}

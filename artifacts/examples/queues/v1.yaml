apiVersion: messaging.example.com/v1
kind: Queue
metadata:
  name: orders
spec:
  consumers: 3
  delivery: AtLeastOnce
  retention: {seconds: 86400, messages: 100000}
  deadLetter: {queue: failed-orders, afterAttempts: 3}

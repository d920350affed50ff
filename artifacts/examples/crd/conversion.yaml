# These rules work both ways. What v1alpha1 cannot show is carried, and needs no conversion.
apiVersion: strata.dev/v1
kind: Conversion
metadata:
  name: queues.messaging.example.com
spec:
  steps:
  - from: v1alpha1
    to: v1
    rules:
    - {from: .spec.workers, to: .spec.consumers}
    - {from: .spec.mode, to: .spec.delivery, values: {retry: AtLeastOnce, once: AtMostOnce}}
    - {from: .spec.ttl, to: .spec.retention.seconds, convert: DurationToSeconds}
    - {to: .spec.retention.messages}
    - {to: .spec.deadLetter}

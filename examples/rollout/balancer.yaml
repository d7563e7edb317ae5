apiVersion: sluice/v1
kind: LoadBalancer
metadata: {name: shop}
spec:
  ports: [{port: 80, targetPort: 8080}]

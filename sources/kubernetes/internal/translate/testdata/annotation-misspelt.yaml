# An unknown annotation may be a misspelt access rule.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: admin
  annotations: {sluice.ingress/block: 'basic_auth {}'}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: '/admin', pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}

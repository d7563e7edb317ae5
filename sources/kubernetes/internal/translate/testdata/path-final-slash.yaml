# Of two prefixes in one Ingress that differ by a final slash, the longer wins.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: web
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: '/foo', pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/foo/', pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}

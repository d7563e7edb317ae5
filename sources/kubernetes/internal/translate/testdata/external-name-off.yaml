# An ExternalName is refused unless the operator allows it.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /docs, pathType: Prefix, backend: {service: {name: docs, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: docs}
spec: {type: ExternalName, externalName: docs.example.net, ports: [{port: 80}]}

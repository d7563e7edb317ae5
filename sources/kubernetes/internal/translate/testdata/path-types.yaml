# Only ImplementationSpecific gives ":" and "*" a meaning.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: web}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /api, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /api, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
          - {path: /api/, pathType: Exact, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/users/:id', pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/users/:id', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/static/*', pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/static/*', pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
          - {pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}
          - {path: '/untyped/:id', backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}

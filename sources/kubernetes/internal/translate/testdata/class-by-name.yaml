# An Ingress names the class by field or by annotation. No IngressClass need exist.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: field}
spec:
  ingressClassName: sluice
  rules:
    - host: field.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: annotation
  annotations:
    kubernetes.io/ingress.class: sluice
spec:
  rules:
    - host: annotation.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: both
  annotations:
    kubernetes.io/ingress.class: sluice
spec:
  ingressClassName: sluice
  rules:
    - host: both.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: unclassed}
spec:
  rules:
    - host: unclassed.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: other-field
  annotations:
    sluice.ingress/blocks: ""
spec:
  ingressClassName: nginx
  rules:
    - host: other-field.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: other-annotation
  annotations:
    kubernetes.io/ingress.class: nginx
spec:
  rules:
    - host: other-annotation.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: moved-in
  annotations:
    kubernetes.io/ingress.class: sluice
spec:
  ingressClassName: nginx
  rules:
    - host: moved-in.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: moved-out
  annotations:
    kubernetes.io/ingress.class: nginx
spec:
  ingressClassName: sluice
  rules:
    - host: moved-out.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}

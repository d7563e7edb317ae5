# The default class takes the Ingresses that name none, and no others.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: sluice
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec:
  controller: sluice.ingress/controller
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
metadata: {namespace: shop, name: other-field}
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
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}

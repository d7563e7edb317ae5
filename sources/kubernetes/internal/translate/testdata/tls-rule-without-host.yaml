# The Ingress web serves its listed name as host "*". Nothing of the other serves the name that it lists.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: shop, name: misspelt}
spec:
  ingressClassName: sluice
  tls: [{hosts: [bb.example.com], secretName: a}]
  rules: [{host: b.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: web
spec:
  ingressClassName: sluice
  tls: [{hosts: [a.example.com], secretName: a}]
  rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: a, annotations: {test/names: a.example.com}}
type: kubernetes.io/tls
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}

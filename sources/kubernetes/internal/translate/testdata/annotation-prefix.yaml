# A prefix that is nearly right may also hide an access rule.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: capital
  annotations: {Sluice.ingress/blocks: 'basic_auth {}'}
spec:
  ingressClassName: sluice
  rules: [{host: shop.example.com, http: {paths: [{path: /capital, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: longer
  annotations: {sluice.ingress.kubernetes.io/blocks: 'basic_auth {}'}
spec:
  ingressClassName: sluice
  rules: [{host: shop.example.com, http: {paths: [{path: /longer, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: dotted
  annotations: {sluice.ingress.blocks: 'basic_auth {}'}
spec:
  ingressClassName: sluice
  rules: [{host: shop.example.com, http: {paths: [{path: /dotted, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: domain
  annotations: {sluice.io/auth-secret: staff}
spec:
  ingressClassName: sluice
  rules: [{host: shop.example.com, http: {paths: [{path: /domain, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: unrelated
  annotations: {sluice.example.com/owner: ops, example.com/tls: strict}
spec:
  ingressClassName: sluice
  rules: [{host: shop.example.com, http: {paths: [{path: /unrelated, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {ports: [{port: 80}]}

apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations: {sluice.ingress/tls: "false"}
spec:
  ingressClassName: sluice
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: shop, port: {number: 80}}}}

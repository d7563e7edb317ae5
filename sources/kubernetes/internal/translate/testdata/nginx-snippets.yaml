# Snippets are translated, or close their routes.
#: kubernetes {
#:   compatibility = "ingress-nginx"
#: }
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: headers
  creationTimestamp: "2026-01-01T00:00:01Z"
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: |
      more_set_headers "X-Frame-Options: DENY" "Request-Id: $req_id";
      more_clear_headers Server X-Debug-*;
      add_header Link "</a.css>; rel=preload";
      add_header Link "</b.js>; rel=preload" always; # both are sent
      proxy_hide_header X-Powered-By;
      proxy_set_header X-Team "shop-$ingress_name";
      proxy_set_header Upgrade $http_upgrade;
      if ($uri ~* "\.(js|css)$") {
        expires 1d;
      }
      grpc_read_timeout 1h;
spec:
  ingressClassName: nginx
  rules:
    - host: "headers.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: moves
  creationTimestamp: "2026-01-01T00:00:02Z"
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: |
      if ($host = 'old.example.com') {
        rewrite ^ https://new.example.com$request_uri permanent;
      }
      rewrite ^/docs$ /docs/ redirect;
      rewrite ^/v1/(.*)$ /v2/$1 break;
      allow 10.0.0.0/9;
      deny 10.0.0.0/8;
spec:
  ingressClassName: nginx
  rules:
    - host: "moves.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: server
  creationTimestamp: "2026-01-01T00:00:03Z"
  annotations:
    nginx.ingress.kubernetes.io/server-snippet: |
      add_header X-Site shop always;
      if ($http_user_agent ~* badbot) { return 403; }
      location ~* ^/(metrics|actuator) { deny all; }
      location = /robots.txt { default_type text/plain; return 200 "User-agent: *\nDisallow: /\n"; }
      location /internal { allow 10.0.0.0/8; deny all; }
spec:
  ingressClassName: nginx
  rules:
    - host: "server.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: beside
  creationTimestamp: "2026-01-01T00:00:04Z"
  annotations:
    nginx.ingress.kubernetes.io/server-snippet: "deny all;"
spec:
  ingressClassName: nginx
  rules:
    - host: "server.example.com"
      http:
        paths:
          - {path: "/beside", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: lua
  creationTimestamp: "2026-01-01T00:00:05Z"
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: "access_by_lua_block { ngx.exit(403); }"
spec:
  ingressClassName: nginx
  rules:
    - host: "lua.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: proxy
  creationTimestamp: "2026-01-01T00:00:06Z"
  annotations:
    nginx.ingress.kubernetes.io/server-snippet: "location /x { proxy_pass http://elsewhere; }"
spec:
  ingressClassName: nginx
  rules:
    - host: "proxy.example.com"
      http:
        paths:
          - {path: "/a", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: neighbour
  creationTimestamp: "2026-01-01T00:00:07Z"
spec:
  ingressClassName: nginx
  rules:
    - host: "proxy.example.com"
      http:
        paths:
          - {path: "/b", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  namespace: shop
  name: timing
  creationTimestamp: "2026-01-01T00:00:08Z"
  annotations:
    nginx.ingress.kubernetes.io/configuration-snippet: "add_header X-Time $request_time;"
spec:
  ingressClassName: nginx
  rules:
    - host: "timing.example.com"
      http:
        paths:
          - {path: "/", pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: shop, name: web}
spec: {clusterIP: 10.96.0.1, ports: [{port: 80}]}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: shop, name: web, labels: {kubernetes.io/service-name: web}}
addressType: IPv4
ports: [{port: 8080}]
endpoints: [{addresses: [10.0.0.1]}]

apiVersion: sluice/v1
kind: ServerGroup
metadata: {name: shop-prod}
spec:
  replicas: 2
  loadBalancers: [shop]
  strategy: blue-green
  watch: {period: 10s}
  template:
    spec:
      containers:
        - name: shop
          image: busybox:1.37
          command: [sh, -c, 'echo "$GREETING" >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
          env: [{name: GREETING, value: first version}]
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}

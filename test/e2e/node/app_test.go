//go:build e2e && linux

package node

import (
	"fmt"
	"net/http"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/testca"
)

// app is a Deployment of [testbed.AppImage] in the default namespace, with a Service and
// an Ingress. It has one host with plain HTTP, and one with a certificate from a Secret.
type app struct {
	name     string
	replicas int
	version  int
	// preStop is the seconds that a pod sleeps before it gets SIGTERM.
	preStop int
	// annotations are those of the Ingress, as the inside of a YAML flow mapping.
	annotations string
}

// steady is there from the start, and no test changes its pods.
var steady = app{name: "steady", replicas: 1}

func (a app) plainURL() string   { return "http://" + a.name + ".test" }
func (a app) secureHost() string { return "secure." + a.name + ".test" }
func (a app) secureURL() string  { return "https://" + a.secureHost() }

func (a app) deployment() string {
	lifecycle := "{}"
	if a.preStop > 0 {
		lifecycle = fmt.Sprintf("{preStop: {sleep: {seconds: %d}}}", a.preStop)
	}
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  replicas: %d
  selector: {matchLabels: {app.kubernetes.io/name: %[1]s}}
  template:
    metadata: {labels: {app.kubernetes.io/name: %[1]s}}
    spec:
      containers:
        - name: app
          image: %[3]s
          args: [serve, "%d"]
          ports: [{name: app, containerPort: 8080}]
          readinessProbe: {httpGet: {port: app}, periodSeconds: 1, timeoutSeconds: 10}
          lifecycle: %s`, a.name, a.replicas, testbed.AppImage, a.version, lifecycle)
}

func (a app) service() string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {name: %s}
spec:
  selector: {app.kubernetes.io/name: %[1]s}
  ports:
    - {name: http, port: 80, targetPort: app}
    - {name: grpc, port: 81, targetPort: app, appProtocol: kubernetes.io/h2c}`, a.name)
}

func (a app) secret(certificate testca.Certificate) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: %s}
type: kubernetes.io/tls
stringData: {tls.crt: %q, tls.key: %q}`, a.name, certificate.PEM, certificate.Key)
}

func (a app) ingress() string {
	return fmt.Sprintf(`
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: %s, annotations: {%s}}
spec:
  ingressClassName: sluice
  tls: [{hosts: [%s], secretName: %[1]s}]
  rules:
    - host: %[1]s.test
      http: &paths
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: %[1]s, port: {name: http}}}}
          - {path: /grpc.health.v1.Health, pathType: Prefix, backend: {service: {name: %[1]s, port: {name: grpc}}}}
    - host: %[3]s
      http: *paths`, a.name, a.annotations, a.secureHost())
}

// deploy creates applications, and waits until all of their pods answer.
func (s site) deploy(apps ...app) {
	s.t.Helper()
	for _, a := range apps {
		s.Apply(a.deployment(), a.service(), a.secret(s.ca.Issue(a.secureHost())), a.ingress())
	}
	for _, a := range apps {
		answered := map[string]bool{}
		s.Await("every pod of "+a.name+" answers", func() error {
			reply, err := s.once(s.t.Context(), a.secureURL())
			if err != nil {
				return err
			}
			if reply.status == http.StatusOK {
				answered[reply.pod()] = true
			}
			if len(answered) < a.replicas {
				return fmt.Errorf("%d have, and the last reply was %d %q", len(answered), reply.status, reply.body)
			}
			return nil
		})
	}
}

// change applies Deployments at the same time, and waits until their new pods are ready.
func (s site) change(apps ...app) {
	s.t.Helper()
	var deployments []string
	for _, a := range apps {
		deployments = append(deployments, a.deployment())
	}
	s.Apply(deployments...)
	for _, a := range apps {
		s.awaitRollout("default", "deployment/"+a.name)
	}
}

// awaitSurplusGone waits until the pods that an application no longer needs have exited.
func (s site) awaitSurplusGone(a app) {
	s.t.Helper()
	s.Await(a.name+" has no terminating pod", func() error {
		if pods := s.pods("default", a.name); len(pods) != a.replicas {
			return fmt.Errorf("it has %q", pods)
		}
		return nil
	})
}

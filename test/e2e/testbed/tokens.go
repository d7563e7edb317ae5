package testbed

// StartTokenController runs the controller that fills the token Secrets of service accounts, and no other.
func (c *Cluster) StartTokenController() {
	c.t.Helper()
	startProcess(c.t, c.dir, "kube-controller-manager", "--kubeconfig="+c.admin, "--leader-elect=false", "--secure-port=0",
		"--controllers=serviceaccount-token-controller", "--service-account-private-key-file=server.key")
}

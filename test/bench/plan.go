//go:build linux

package main

// This file is the benchmark as data. The files that it names are in templates/.

// program is a server and the way to start it.
type program struct {
	binary string
	// args may name the files, which are rendered into the working folder.
	args, files []string
	versionArgs []string
}

// contender is a program with one configuration.
type contender struct {
	// name is also what -proxies takes, in any case.
	name    string
	program program
	// variant names a template whose definitions fill the blocks of the program's files.
	variant string
	// relays says that it adds no forwarding fields, as a TCP proxy cannot.
	relays bool
}

// workload is the traffic of a comparison.
type workload struct {
	tls, http2 bool
	// streams is the number of requests in flight on an HTTP/2 connection.
	connections, streams int
	replySize            int
}

// comparison puts the same load on each contender. Its table gives the ratio of the first to the others.
type comparison struct {
	name       string
	workload   workload
	contenders []contender
	targets    []ratioTarget
}

// ratioTarget bounds a metric of one contender, divided by that of another.
type ratioTarget struct {
	metric metric
	of, to contender
	bound  bound
}

// goBenchmark is a benchmark in the product's own packages.
type goBenchmark struct {
	name, pkg string
	// The worst sub-benchmark must keep the figure in this unit within bound.
	unit  string
	bound bound
}

// plan is what one run measures.
type plan struct {
	goBenchmarks []goBenchmark
	comparisons  []comparison
}

func fullPlan() plan {
	var (
		sluice = contender{name: "Sluice", program: program{
			binary: sluiceBinary, args: []string{"run", "-c", "sluice.hcl"},
			files: []string{"sluice.hcl"}, versionArgs: []string{"version"},
		}}
		nginx   = contender{name: "nginx", program: nginxWith("nginx.conf")}
		haproxy = contender{name: "HAProxy", program: program{
			binary: "haproxy", args: []string{"-db", "-f", "haproxy.cfg"},
			files: []string{"haproxy.cfg"}, versionArgs: []string{"-v"},
		}}
		traefik = contender{name: "Traefik", program: program{
			binary: "traefik", args: []string{"--configFile=traefik.yaml"},
			files: []string{"traefik.yaml", "traefik-routes.yaml"}, versionArgs: []string{"version"},
		}}
		// Traefik calls fastProxy experimental, so it is shown but sets no target.
		traefikFast = contender{name: "Traefik-fastProxy", program: traefik.program, variant: "traefik-fast.yaml"}
		caddy       = contender{name: "Caddy", program: program{
			binary: "caddy", args: []string{"run", "--config", "Caddyfile"},
			files: []string{"Caddyfile"}, versionArgs: []string{"version"},
		}}
	)
	all := []contender{sluice, nginx, haproxy, traefik, traefikFast, caddy}
	http1Targets := []ratioTarget{
		{requestsPerCPUSecond(), sluice, nginx, bound{atLeast, 0.85}},
		{requestsPerCPUSecond(), sluice, traefik, bound{atLeast, 2.5}},
	}
	return plan{
		goBenchmarks: []goBenchmark{
			{"BenchmarkLookup", "./router", nsPerOp, bound{under, 300}},
			{"BenchmarkProxy", "./proxy", allocsPerOp, bound{atMost, 0}},
		},
		comparisons: []comparison{
			{"HTTP/1.1 plain", workload{connections: 64, replySize: 1024}, all, http1Targets},
			{"HTTP/1.1 TLS", workload{tls: true, connections: 64, replySize: 1024}, all, http1Targets},
			{"HTTP/2 TLS", workload{tls: true, http2: true, connections: 8, streams: 8, replySize: 1024}, all, nil},
		},
	}
}

// backend is the upstream of every contender.
func backend() contender {
	return contender{name: "backend", program: nginxWith("backend.conf", "reply.txt"), relays: true}
}

func nginxWith(files ...string) program {
	return program{
		binary: "nginx", args: []string{"-p", "./", "-e", "stderr", "-c", files[0]},
		files: files, versionArgs: []string{"-v"},
	}
}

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
	// extras is work that it must be seen to have done.
	extras extras
}

// extras is what the variants of Sluice do besides proxying.
type extras struct {
	metrics, accessLog bool
	// replyFields are the names of fields that it adds to each reply.
	replyFields []string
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
	// together loads the contenders at the same time instead of in turn.
	together bool
}

// ratioTarget bounds a metric of one contender, divided by that of another.
type ratioTarget struct {
	metric metric
	of, to contender
	bound  bound
}

// goBenchmark is a benchmark in a Go package.
type goBenchmark struct {
	name, pkg string
	// The worst sub-benchmark must keep the figure in this unit within bound.
	unit  string
	bound bound
	// writes, if set, marks one that starts servers of its own, and times that many writes, once.
	writes int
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
		}, extras: extras{metrics: true}}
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
			{name: "BenchmarkLookup", pkg: "./router", unit: nsPerOp, bound: bound{under, 300}},
			{name: "BenchmarkProxy", pkg: "./proxy", unit: allocsPerOp, bound: bound{atMost, 0}},
			{name: "BenchmarkReplication", pkg: "./test/bench/replication", unit: medianMillis, bound: bound{atMost, 100}, writes: 31},
		},
		comparisons: append([]comparison{
			{name: "HTTP/1.1 plain", workload: workload{connections: 64, replySize: 1024}, contenders: all, targets: http1Targets},
			{name: "HTTP/1.1 TLS", workload: workload{tls: true, connections: 64, replySize: 1024}, contenders: all, targets: http1Targets},
			{name: "HTTP/2 TLS", workload: workload{tls: true, http2: true, connections: 8, streams: 8, replySize: 1024}, contenders: all},
			tcpComparison(sluice.program, haproxy.program),
		}, overheads(sluice)...),
	}
}

func tcpComparison(sluice, haproxy program) comparison {
	sluice.args, sluice.files = []string{"run", "-c", "sluice-tcp.hcl"}, []string{"sluice-tcp.hcl"}
	haproxy.args, haproxy.files = []string{"-db", "-f", "haproxy-tcp.cfg"}, []string{"haproxy-tcp.cfg"}
	ours := contender{name: "Sluice-TCP", program: sluice, relays: true}
	theirs := contender{name: "HAProxy-TCP", program: haproxy, relays: true}
	return comparison{
		name: "TCP", workload: workload{connections: 8, replySize: 1 << 20}, contenders: []contender{ours, theirs},
		// The load's core may limit both alike, so the second target is for a core that only proxies.
		targets: []ratioTarget{
			{requestsPerSecond(), ours, theirs, bound{atLeast, 0.9}},
			{requestsPerCPUSecond(), ours, theirs, bound{atLeast, 0.9}},
		},
	}
}

// overheads compares Sluice with itself, but for one feature.
func overheads(sluice contender) []comparison {
	variant := func(name, template string, e extras) contender {
		return contender{name: name, program: sluice.program, variant: template, extras: e}
	}
	pair := func(name string, with, without contender, limits ...float64) comparison {
		c := comparison{name: name, workload: workload{connections: 64, replySize: 1024}, contenders: []contender{with, without}, together: true}
		for _, limit := range limits {
			c.targets = append(c.targets, ratioTarget{cpuPerRequest(), with, without, bound{atMost, limit}})
		}
		return c
	}
	var (
		twin      = variant("Sluice-twin", "", sluice.extras)
		noMetrics = variant("Sluice-no-metrics", "sluice-no-metrics.hcl", extras{})
		logging   = variant("Sluice-access-log", "sluice-access-log.hcl", extras{metrics: true, accessLog: true})
		blocks    = variant("Sluice-blocks", "sluice-blocks.hcl", extras{metrics: true, replyFields: []string{"X-Request-Id", "X-Frame-Options"}})
	)
	return []comparison{
		// Two equal contenders show the error of the method.
		pair("Overhead of nothing", twin, sluice),
		pair("Overhead of metrics", sluice, noMetrics, 1.03),
		pair("Overhead of the access log", logging, sluice, 1.15),
		pair("Overhead of three blocks", blocks, sluice, 1.10),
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

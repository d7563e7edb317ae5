//go:build linux

package main

import "slices"

// outruns asks of ours that many times the requests per CPU second of each peer, and so of the best.
func outruns(ours contender, times float64, peers ...contender) []metricTarget {
	var targets []metricTarget
	for _, peer := range peers {
		targets = append(targets, metricTarget{requestsPerCPUSecond(), ours, peer, bound{atLeast, times}})
	}
	return targets
}

// headlines are the comparisons in which every proxy takes part.
func headlines(sluice, nginx, haproxy, traefik contender, others ...contender) []comparison {
	all := append([]contender{sluice, nginx, haproxy, traefik}, others...)
	http1 := slices.Concat(outruns(sluice, 1.1, nginx, haproxy), outruns(sluice, 2.5, traefik), []metricTarget{
		{p99(), sluice, nginx, bound{atMost, 1}},
		{p99(), sluice, haproxy, bound{atMost, 1}},
	})
	http2 := slices.Concat(outruns(sluice, 1.2, nginx), outruns(sluice, 1, haproxy))
	return []comparison{
		{name: "HTTP/1.1 plain", workload: workload{connections: 64, replySize: 1024}, contenders: all, targets: http1},
		{name: "HTTP/1.1 TLS", workload: workload{tls: true, connections: 64, replySize: 1024}, contenders: all, targets: http1},
		{name: "HTTP/2 TLS", workload: workload{tls: true, http2: true, connections: 8, streams: 8, replySize: 1024}, contenders: all, targets: http2},
	}
}

// shapes each change one thing about the traffic of HTTP/1.1.
func shapes(sluice contender, peers ...contender) []comparison {
	shape := func(name string, w workload) comparison {
		return comparison{name: name, workload: w, contenders: append([]contender{sluice}, peers...), targets: outruns(sluice, 0.9, peers...)}
	}
	return []comparison{
		shape("Browser heads", workload{browser: true, connections: 64, replySize: 1024}),
		shape("16 KiB POSTs", workload{bodySize: 16 << 10, connections: 64, replySize: 1024}),
		shape("1 MiB replies", workload{connections: 8, replySize: 1 << 20}),
		shape("TLS handshakes", workload{tls: true, reconnect: true, connections: 16, replySize: 1024}),
		shape("5000 connections", workload{connections: 5000, leastRequests: 10, replySize: 1024}),
	}
}

func grpcComparison(sluice, traefik contender) comparison {
	return comparison{
		name: "Unary gRPC", workload: workload{grpc: true, tls: true, http2: true, connections: 8, streams: 8, replySize: 1024},
		contenders: []contender{sluice, traefik}, targets: outruns(sluice, 2, traefik),
	}
}

func hostsComparison(sluice contender) comparison {
	const hosts = 10_000
	many, one := sluice, sluice
	many.name, many.hosts = "Sluice-10000-hosts", hosts
	one.name, one.hosts = "Sluice-1-host", 1
	return comparison{
		name: "10000 hosts", method: together, workload: workload{connections: 64, replySize: 1024, heads: hosts},
		contenders: []contender{many, one}, targets: []metricTarget{{cpuPerRequest(), many, one, bound{atMost, 1.05}}},
	}
}

func memory(sluice contender, peers ...contender) []comparison {
	all := append([]contender{sluice}, peers...)
	return []comparison{
		{
			name: "Idle plain connections", method: idle, workload: workload{connections: 4000, replySize: 1024}, contenders: all,
			targets: []metricTarget{{metric: kibPerConnection(), of: sluice, bound: bound{atMost, 8}}},
		},
		{name: "Idle TLS connections", method: idle, workload: workload{tls: true, connections: 2000, replySize: 1024}, contenders: all},
		{name: "Idle HTTP/2 connections", method: idle, workload: workload{tls: true, http2: true, connections: 2000, replySize: 1024}, contenders: all},
		{
			name: "10 GiB transfer", method: transfer, workload: workload{connections: 1, replySize: 1 << 20}, contenders: []contender{sluice},
			// This leaves room for one cycle of the garbage collector, and is under a thousandth of the reply.
			targets: []metricTarget{{metric: growthMiB(), of: sluice, bound: bound{atMost, 8}}},
		},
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
		targets: []metricTarget{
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
		c := comparison{name: name, workload: workload{connections: 64, replySize: 1024}, contenders: []contender{with, without}, method: together}
		for _, limit := range limits {
			c.targets = append(c.targets, metricTarget{cpuPerRequest(), with, without, bound{atMost, limit}})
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

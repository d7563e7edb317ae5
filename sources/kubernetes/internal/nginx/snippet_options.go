package nginx

import (
	"cmp"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

var steeringVariables = []string{"limit_rate", "proxy_alternative_upstream_name", "proxy_host"}

// option reads the directives that an annotation could have written.
func (r *snippetReader) option(d directive) error {
	o := r.options
	if o == nil {
		o = new(options)
	}
	var err error
	switch name := strings.Replace(d.name, "grpc_", "proxy_", 1); name {
	case "client_max_body_size":
		err = size(&o.bodySize, d.args[0])
	case "proxy_connect_timeout":
		err = duration(&o.connectTimeout, d.args[0])
	case "proxy_read_timeout":
		err = duration(&o.readTimeout, d.args[0])
	case "proxy_send_timeout", "client_body_timeout", "send_timeout":
		err = duration(&o.sendTimeout, d.args[0])
	case "proxy_cookie_path":
		o.cookiePath, err = r.replacement(d.args)
	case "proxy_cookie_domain":
		o.cookieDomain, err = r.replacement(d.args)
	case "proxy_ssl_name":
		err = r.upstreamName(o, d.args[0])
	case "satisfy":
		err = choice(&o.satisfy, d.args[0], "all", "any")
	case "access_log":
		o.accessLog = d.args[0] != "off"
	default:
		return errUnknownDirective
	}
	switch {
	case err != nil || r.options != nil || r.level == inOwnLocation:
		return err
	case d.name == "access_log" || d.name == "satisfy" || strings.HasPrefix(d.name, "proxy_cookie") || strings.HasSuffix(d.name, "ssl_name"):
		return droppedf("it is supported only in configuration-snippet")
	}
	return needlessf("each location has its own value, which annotations set")
}

func (r *snippetReader) upstreamName(o *options, text string) error {
	name, err := r.template(text)
	name = strings.ReplaceAll(name, "{host}", r.place.Host)
	if err = cmp.Or(err, (&route.UpstreamTLS{ServerName: name}).Validate()); err != nil {
		return droppedf("%v; it is left out", err)
	}
	return keep(&o.upstreamTLS.ServerName, name)
}

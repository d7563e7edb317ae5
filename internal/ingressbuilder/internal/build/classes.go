package build

import (
	"encoding/json"
	"strings"
)

// The controllers whose allow lists Sluice can write, as an IngressClass names them.
const (
	sluiceController  = "sluice.ingress/controller"
	nginxController   = "k8s.io/ingress-nginx"
	traefikController = "traefik.io/ingress-controller"
)

// Classes is what is known of the ingress controllers.
type Classes struct {
	// Own is Sluice's class.
	Own string
	// Controllers gives that of each IngressClass. It is nil unless the cluster has been asked.
	Controllers map[string]string
}

func (c Classes) isMissing(class string) bool {
	_, exists := c.Controllers[class]
	return c.Controllers != nil && !exists
}

// controller goes by a class's IngressClass, and without one by its name. It returns "" if neither tells.
func (c Classes) controller(class string) string {
	controller, exists := c.Controllers[class]
	switch {
	case class == c.Own, controller == "proksi.ingress/controller":
		return sluiceController
	case strings.HasPrefix(controller, nginxController):
		return nginxController // a second installation adds a suffix
	case exists:
		return controller
	case class == "sluice", strings.HasPrefix(class, "sluice-"):
		return sluiceController
	case class == "nginx":
		return nginxController
	case class == "traefik":
		return traefikController
	}
	return ""
}

// restrict adds the allow list to an Ingress's annotations, and reports whether its class enforces them.
func (b *builder) restrict(class string, annotations map[string]string) bool {
	allowed := b.settings.IPWhitelist
	switch b.Classes.controller(class) {
	case sluiceController:
		list, _ := json.Marshal(allowed) // addresses are the same in JSON and HCL
		annotations["sluice.ingress/blocks"] = "ip_filter { allow = " + string(list) + " }"
	case nginxController:
		annotations["nginx.ingress.kubernetes.io/whitelist-source-range"] = strings.Join(allowed, ",")
	case traefikController:
		// Traefik joins namespace and name with one hyphen for each run of them. The id keeps that unique.
		middleware := b.object(Middleware, "allow-list-"+b.ID, "")
		words := strings.FieldsFunc(middleware.Namespace+"-"+middleware.Name, func(r rune) bool { return r == '-' })
		middleware.Spec.IPAllowList = &IPAllowList{SourceRange: allowed}
		if !b.hasMiddleware {
			b.hasMiddleware, b.result.Objects = true, append(b.result.Objects, middleware)
		}
		annotations["traefik.ingress.kubernetes.io/router.middlewares"] = strings.Join(words, "-") + "@kubernetescrd"
	default:
		return false
	}
	return true
}

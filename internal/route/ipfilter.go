package route

import "errors"

// IPFilter holds the settings of the ip_filter block.
type IPFilter struct{}

func newIPFilter() *IPFilter { return &IPFilter{} }

// Validate implements [BlockSettings].
func (*IPFilter) Validate() error {
	return errors.New("ip_filter is not supported by this version of Sluice")
}

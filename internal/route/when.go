package route

// When lets a block act only on some requests. The others pass on.
type When struct {
	// Value is a template, in which the path and its parts are decoded.
	Value string `setting:"value,required"`
	// Matches is a regular expression, which may match any part of Value.
	Matches string `setting:"matches,required"`
	// Unless makes the block act where Value does not match.
	Unless bool `setting:"unless"`
}

package route

import (
	"cmp"
	"fmt"
	"slices"
)

// Block is a building block: one step that a request passes on its way upstream.
type Block struct {
	Name string
	// Priority orders blocks from 0, which sees the request first, to 100.
	Priority int
	Settings BlockSettings
}

// BlockSettings is a pointer to the settings of one kind of block.
type BlockSettings interface {
	// Validate reports the first setting that cannot work.
	Validate() error
}

// CaptureUser is implemented by settings that may refer to parts of the path.
type CaptureUser interface {
	// CheckCaptures reports a reference to anything but the available ones, which
	// are the [Pattern.Captures] of a location that runs the block.
	CheckCaptures(available []string) error
}

// BlockKind describes one kind of block to decoders.
type BlockKind struct {
	Name     string
	Priority int
	// Stacks is set where a location's block runs after its host's instead of replacing it.
	Stacks bool
	// Guards is set for a block that decides who may have a reply.
	Guards bool
	// New returns the default settings.
	New func() BlockSettings
}

// BlockKinds lists every block, in the order in which they run by default.
func BlockKinds() []BlockKind {
	return []BlockKind{
		{Name: "request_id", Priority: 0, New: defaults(newRequestID)},
		{Name: "https_redirect", Priority: 3, New: defaults(newHTTPSRedirect)},
		{Name: "ip_filter", Priority: 5, Guards: true, Stacks: true, New: defaults(newIPFilter)},
		{Name: "cors", Priority: 10, New: defaults(newCORS)},
		{Name: "rate_limit", Priority: 15, Stacks: true, New: defaults(newRateLimit)},
		{Name: "connection_limit", Priority: 15, Stacks: true, New: defaults(newConnectionLimit)},
		{Name: "redirect", Priority: 20, New: defaults(newRedirect)},
		{Name: "body_limit", Priority: 25, New: defaults(newBodyLimit)},
		{Name: "basic_auth", Priority: 30, Guards: true, New: defaults(newBasicAuth)},
		{Name: "jwt", Priority: 35, Guards: true, New: defaults(newJWT)},
		{Name: "oauth2", Priority: 35, Guards: true, New: defaults(newOAuth2)},
		{Name: "forward_auth", Priority: 35, Guards: true, New: defaults(newForwardAuth)},
		{Name: "throttle", Priority: 38, New: defaults(newThrottle)},
		{Name: "compress", Priority: 40, New: defaults(newCompress)},
		{Name: "headers", Priority: 45, Stacks: true, New: defaults(newHeaders)},
		{Name: "cache", Priority: 50, New: defaults(newCache)},
		{Name: "rewrite", Priority: 55, New: defaults(newRewrite)},
		{Name: "rewrite_response", Priority: 58, New: defaults(newRewriteResponse)},
		{Name: "mirror", Priority: 60, New: defaults(newMirror)},
		{Name: "respond", Priority: 65, New: defaults(newRespond)},
	}
}

// NewBlock returns a block of one of the [BlockKinds], with its default priority and settings.
// It panics for any other name, which must therefore not be a user's.
func NewBlock(name string) Block {
	kind := kindOf(name)
	if kind.New == nil {
		panic("no kind of block is named " + name)
	}
	return Block{Name: name, Priority: kind.Priority, Settings: kind.New()}
}

func defaults[S BlockSettings](newSettings func() S) func() BlockSettings {
	return func() BlockSettings { return newSettings() }
}

// EffectiveBlocks returns the blocks that a location runs, in order.
func EffectiveBlocks(host, location []Block) []Block {
	var blocks []Block
	for _, b := range host {
		replaced := slices.ContainsFunc(location, func(own Block) bool { return own.Name == b.Name })
		if !replaced || kindOf(b.Name).Stacks {
			blocks = append(blocks, b)
		}
	}
	blocks = append(blocks, location...)
	slices.SortStableFunc(blocks, func(a, b Block) int { return cmp.Compare(a.Priority, b.Priority) })
	return blocks
}

// CheckOrder reports a guard that a cache would answer in front of, and a block behind a cache
// that would have one client's reply stored for others. Blocks are in the order in which they run.
func CheckOrder(blocks []Block) error {
	cached := false
	for _, b := range blocks {
		if cached && kindOf(b.Name).Guards {
			return fmt.Errorf("%s runs after cache here, and so would not guard cached replies: give it a lower priority than cache", b.Name)
		}
		if cached && tellsClientsApart(b.Settings) {
			return fmt.Errorf("%s runs after cache here, and depends on more than the URL, so one client would get another's reply: give it a lower priority than cache", b.Name)
		}
		cached = cached || b.Name == "cache"
	}
	return nil
}

// CheckSteering reports a cache in front of rules that choose a group by more than the URL.
func CheckSteering(blocks []Block, rules []Steer) error {
	for _, rule := range rules {
		if m := rule.Match; m != nil && len(m.Headers)+len(m.Cookies) > 0 && slices.ContainsFunc(blocks, func(b Block) bool { return b.Name == "cache" }) {
			return fmt.Errorf("steer chooses the group %q by a header or cookie, so cache would give that group's replies to every client: remove cache here, or steer by query", rule.Split)
		}
	}
	return nil
}

// tellsClientsApart reports whether a block may bring about different replies to requests for one URL, unknown to the upstream.
func tellsClientsApart(settings BlockSettings) bool {
	var when *When
	var templates []string
	switch s := settings.(type) {
	case *Respond:
		when = s.When
	case *Headers:
		when = s.When
	case *Redirect:
		when, templates = s.When, []string{s.To}
	case *Rewrite:
		when, templates = s.When, []string{s.AddPrefix, s.Path, s.Host}
	case *RewriteResponse:
		templates = s.templates()
	}
	return ParseTemplate(when.value()).uses(VarHeader, VarCookie, VarClientIP, VarMethod, VarProtocol, VarRequestID, VarTime) ||
		slices.ContainsFunc(templates, func(t string) bool { return ParseTemplate(t).uses(VarHeader, VarCookie) })
}

func kindOf(name string) BlockKind {
	for _, kind := range BlockKinds() {
		if kind.Name == name {
			return kind
		}
	}
	return BlockKind{}
}

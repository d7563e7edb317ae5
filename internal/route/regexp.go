package route

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"
	"weak"

	"github.com/dlclark/regexp2"
)

// MatchTimeout is how long an expression may backtrack.
const MatchTimeout = 100 * time.Millisecond

// ErrMatchTimeout means that it is not known whether the text matches. The request must be refused.
var ErrMatchTimeout = errors.New("a regular expression took too long to match")

// refineClock keeps a match from running on for twice its time. The library has
// one clock for the process, whose goroutine ends a second after the last match.
var refineClock = sync.OnceFunc(func() { regexp2.SetTimeoutCheckPeriod(MatchTimeout / 10) })

// Regexp is a regular expression in RE2's syntax, with lookarounds, atomic groups and
// backreferences. Only one that uses those backtracks. It is safe for concurrent use.
type Regexp struct {
	text  string
	names []string
	// linear is nil for an expression that backtracks.
	linear *regexp.Regexp
	// machines holds *regexp2.Regexp. A single one would keep its largest stacks for ever.
	machines *sync.Pool
}

// programs has a weak.Pointer[Regexp] for the text of each expression that is in use.
var programs sync.Map

// CompileRegexp parses an expression. Those with the same text share one program, as thousands of hosts may have it.
func CompileRegexp(text string) (*Regexp, error) {
	if known, ok := programs.Load(text); ok {
		if r := known.(weak.Pointer[Regexp]).Value(); r != nil {
			return r, nil
		}
	}
	r, err := compileRegexp(text)
	if err == nil {
		pointer := weak.Make(r)
		programs.Store(text, pointer)
		runtime.AddCleanup(r, func(text string) { programs.CompareAndDelete(text, pointer) }, text)
	}
	return r, err
}

func compileRegexp(text string) (*Regexp, error) {
	if linear, err := regexp.Compile(text); err == nil {
		return &Regexp{text: text, names: linear.SubexpNames(), linear: linear}, nil
	}
	outline, err := OutlineRegexp(text)
	if err != nil {
		return nil, err
	}
	names := outline.CapNames()
	source, err := backtrackingSource(text, names)
	if err != nil {
		return nil, err
	}
	if _, err := regexp2.Compile(source, regexp2.RE2); err != nil {
		return nil, err
	}
	refineClock()
	return &Regexp{text: text, names: names, machines: &sync.Pool{New: func() any {
		machine := regexp2.MustCompile(source, regexp2.RE2)
		machine.MatchTimeout = MatchTimeout
		return machine
	}}}, nil
}

// String returns the text that was compiled.
func (r *Regexp) String() string { return r.text }

// Backtracks reports whether a match can time out.
func (r *Regexp) Backtracks() bool { return r.linear == nil }

// Groups returns each group's name, or else its number, in the order of the opening parentheses.
func (r *Regexp) Groups() (names []string) {
	for i, name := range r.names[1:] {
		names = append(names, cmp.Or(name, strconv.Itoa(i+1)))
	}
	return names
}

// steps counts the expression's instructions, with each repetition written out.
func (r *Regexp) steps() int {
	outline, _ := OutlineRegexp(r.text)              // it has compiled
	program, _ := syntax.Compile(outline.Simplify()) // never fails
	return len(program.Inst)
}

// Match reports whether text holds a match. The only error is [ErrMatchTimeout].
func (r *Regexp) Match(text []byte) (bool, error) {
	if r.linear != nil {
		return r.linear.Match(text), nil
	}
	match, err := r.backtrack(text)
	return match != nil, err
}

// FindSubmatchIndex is that of [regexp.Regexp]. The only error is [ErrMatchTimeout].
func (r *Regexp) FindSubmatchIndex(text []byte) ([]int, error) {
	if r.linear != nil {
		return r.linear.FindSubmatchIndex(text), nil
	}
	match, err := r.backtrack(text)
	if match == nil {
		return nil, err
	}
	// The library counts runes, and each invalid byte has become one.
	offsets := make([]int, 0, len(text)+1)
	for offset := range string(text) {
		offsets = append(offsets, offset)
	}
	offsets = append(offsets, len(text))
	spans := slices.Repeat([]int{-1}, 2*len(r.names))
	for i := range r.names {
		if group := match.GroupByNumber(i); group != nil && len(group.Captures) > 0 {
			spans[2*i], spans[2*i+1] = offsets[group.Index], offsets[group.Index+group.Length]
		}
	}
	return spans, nil
}

// FindCharging is [Regexp.FindSubmatchIndex] for matches that share one [MatchTimeout].
// It adds the time of backtracking to spent, and after an error none is left.
func (r *Regexp) FindCharging(text []byte, spent *time.Duration) ([]int, error) {
	if r.linear != nil {
		return r.linear.FindSubmatchIndex(text), nil
	}
	if *spent >= MatchTimeout {
		return nil, ErrMatchTimeout
	}
	start := time.Now()
	spans, err := r.FindSubmatchIndex(text)
	if *spent += time.Since(start); err != nil {
		*spent = MatchTimeout
	}
	return spans, err
}

func (r *Regexp) backtrack(text []byte) (*regexp2.Match, error) {
	machine := r.machines.Get().(*regexp2.Regexp)
	match, err := machine.FindStringMatch(string(text))
	if err != nil {
		return nil, ErrMatchTimeout // the library's own error quotes the text, which may be secret
	}
	r.machines.Put(machine)
	return match, nil
}

// maxTenantPathProgram counts instructions, as maxTenantProgram does.
const maxTenantPathProgram = 2000

// CheckTenant reports a path that cannot be parsed, or whose cost other tenants would bear.
func (p Path) CheckTenant() error {
	pattern, err := p.Parse()
	if err == nil && pattern.Regexp != nil && pattern.Regexp.steps() > maxTenantPathProgram {
		return fmt.Errorf("a path can be a regular expression of at most %d steps in an Ingress, with each repetition written out: simplify it", maxTenantPathProgram)
	}
	return err
}

package file

import (
	"os"
	"testing"
)

func TestAFileAppliesOnlyOnceItsWriterHasClosedIt(t *testing.T) {
	r := newRig(t)
	r.pace.poll = quiet
	r.write("c.hcl", site("a"))
	r.start("a")
	log, err := os.Create("access.log")
	r.must(err)
	defer log.Close()
	_, err = log.WriteString("an unrelated file that stays open\n")
	r.must(err)

	file, err := os.OpenFile("c.hcl", os.O_WRONLY|os.O_APPEND, 0)
	r.must(err)
	defer file.Close()
	for _, host := range []string{"b", "c"} {
		_, err = file.WriteString(site(host))
		r.must(err)
		r.keeps("a", "still open for writing")
	}
	r.must(file.Close())
	r.serves("a b c")
}

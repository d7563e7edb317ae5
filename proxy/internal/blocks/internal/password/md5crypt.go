package password

import (
	"crypto/md5"
	"slices"
	"strings"
)

// md5Crypt returns the "$1$" or "$apr1$" hash of a password, with the prefix and salt of known.
func md5Crypt(password []byte, known string) string {
	setting := known[:strings.LastIndexByte(known, '$')]
	salt := []byte(setting[strings.LastIndexByte(setting, '$')+1:])
	sum := md5.Sum(slices.Concat(password, salt, password))
	input := slices.Concat(password, []byte(setting), cycle(sum[:], len(password)))
	for n := len(password); n > 0; n >>= 1 {
		if n&1 == 1 {
			input = append(input, 0)
		} else {
			input = append(input, password[0])
		}
	}
	sum = md5.Sum(input)
	order := []byte{12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11}
	return setting + "$" + encodeCrypt(stretch(md5.New(), sum[:], password, salt, 1000), order)
}

package password

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// maxSHACryptPassword bounds the work, as each round hashes the password twice.
const maxSHACryptPassword = 256

// shaCrypt returns the "$5$" or "$6$" hash of a password, with the salt and rounds of the account's.
func shaCrypt(password []byte, a route.Account) string {
	setting := a.Secret[:strings.LastIndexByte(a.Secret, '$')]
	salt := []byte(setting[strings.LastIndexByte(setting, '$')+1:])
	h, order := sha256.New(), []byte{
		20, 10, 0, 11, 1, 21, 2, 22, 12, 23, 13, 3, 14, 4, 24, 5, 25, 15, 26, 16, 6, 17, 7, 27, 8, 28, 18, 29, 19, 9, 30, 31,
	}
	if strings.HasPrefix(setting, "$6$") {
		h, order = sha512.New(), []byte{
			42, 21, 0, 1, 43, 22, 23, 2, 44, 45, 24, 3, 4, 46, 25, 26, 5, 47, 48, 27, 6, 7, 49, 28, 29, 8, 50, 51, 30, 9, 10, 52, 31,
			32, 11, 53, 54, 33, 12, 13, 55, 34, 35, 14, 56, 57, 36, 15, 16, 58, 37, 38, 17, 59, 60, 39, 18, 19, 61, 40, 41, 20, 62, 63,
		}
	}
	digest := func(pieces ...[]byte) []byte {
		h.Reset()
		for _, piece := range pieces {
			h.Write(piece)
		}
		return h.Sum(nil)
	}

	alternate := digest(password, salt, password)
	pieces := [][]byte{password, salt, cycle(alternate, len(password))}
	for n := len(password); n > 0; n >>= 1 {
		if n&1 == 1 {
			pieces = append(pieces, alternate)
		} else {
			pieces = append(pieces, password)
		}
	}
	sum := digest(pieces...)
	password = cycle(digest(bytes.Repeat(password, len(password))), len(password))
	salt = cycle(digest(bytes.Repeat(salt, 16+int(sum[0]))), len(salt))
	return setting + "$" + encodeCrypt(stretch(h, sum, password, salt, a.Rounds()), order)
}

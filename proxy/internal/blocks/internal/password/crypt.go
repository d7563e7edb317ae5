package password

import (
	"bytes"
	"hash"
)

// This file has what MD5 crypt and SHA crypt share.

// cycle repeats sum up to a length.
func cycle(sum []byte, length int) []byte { return bytes.Repeat(sum, length/len(sum)+1)[:length] }

// stretch hashes sum again and again, in place.
func stretch(h hash.Hash, sum, password, salt []byte, rounds int) []byte {
	for round := range rounds {
		first, last := sum, password
		if round%2 == 1 {
			first, last = last, first
		}
		h.Reset()
		h.Write(first)
		if round%3 != 0 {
			h.Write(salt)
		}
		if round%7 != 0 {
			h.Write(password)
		}
		h.Write(last)
		sum = h.Sum(sum[:0])
	}
	return sum
}

// encodeCrypt writes the bytes in the given order, six bits at a time from the lowest.
func encodeCrypt(sum, order []byte) string {
	const alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var text []byte
	bits, count := 0, 0
	for _, i := range order {
		bits |= int(sum[i]) << count
		for count += 8; count >= 6; count -= 6 {
			text, bits = append(text, alphabet[bits&63]), bits>>6
		}
	}
	return string(append(text, alphabet[bits]))
}

package password

import (
	"crypto/md5"
	"slices"
)

const apr1Prefix = "$apr1$"

// apr1 is Apache's variant of MD5 crypt, which htpasswd writes by default.
func apr1(password, salt []byte) string {
	sum := md5.Sum(slices.Concat(password, salt, password))
	input := slices.Concat(password, []byte(apr1Prefix), salt)
	for i := range password {
		input = append(input, sum[i%md5.Size])
	}
	for n := len(password); n > 0; n >>= 1 {
		if n&1 == 1 {
			input = append(input, 0)
		} else {
			input = append(input, password[0])
		}
	}
	sum = md5.Sum(input)

	for round := range 1000 {
		first, last := sum[:], password
		if round%2 == 1 {
			first, last = last, first
		}
		input = append(input[:0], first...)
		if round%3 != 0 {
			input = append(input, salt...)
		}
		if round%7 != 0 {
			input = append(input, password...)
		}
		sum = md5.Sum(append(input, last...))
	}
	return apr1Prefix + string(salt) + "$" + encodeAPR1(sum)
}

// encodeAPR1 writes the bytes in crypt's order, six bits at a time from the lowest.
func encodeAPR1(sum [md5.Size]byte) string {
	const alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var text []byte
	bits, count := 0, 0
	for _, i := range [...]int{12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11} {
		bits |= int(sum[i]) << count
		for count += 8; count >= 6; count -= 6 {
			text, bits = append(text, alphabet[bits&63]), bits>>6
		}
	}
	return string(append(text, alphabet[bits]))
}

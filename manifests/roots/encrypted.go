package roots

import (
	"bytes"
	"regexp"
)

var sopsSignature = regexp.MustCompile(`\bmac"?: "?ENC\[`)

// Encrypted reports whether SOPS wrote a file or a single value, or git-crypt a file.
func Encrypted(data []byte) bool {
	at := bytes.Index(data, []byte("ENC["))
	return at == 0 || at > 0 && sopsSignature.Match(data) || bytes.HasPrefix(data, []byte("\x00GITCRYPT"))
}

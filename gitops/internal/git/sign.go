package git

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// A Signer signs commits with a GPG or an SSH key. The zero Signer leaves them unsigned.
type Signer struct {
	sign        func(io.Reader) ([]byte, error)
	name, email string // of a GPG key, which forges compare with the committer's
}

// NewSigner reads a private key without a passphrase: GPG's in armour, or SSH's. No key gives the zero Signer.
func NewSigner(key []byte) (Signer, error) {
	if len(key) == 0 {
		return Signer{}, nil
	}
	parse := sshSigner
	if bytes.Contains(key, []byte("-----BEGIN PGP ")) {
		parse = gpgSigner
	}
	signer, err := parse(key)
	if err != nil {
		return Signer{}, fmt.Errorf("the signing key must be a private SSH key, or what gpg --armor --export-secret-keys prints, without a passphrase: %w", err)
	}
	return signer, nil
}

func sshSigner(text []byte) (Signer, error) {
	key, err := ssh.ParsePrivateKey(text)
	return Signer{sign: func(payload io.Reader) ([]byte, error) {
		signature, err := sshsig.Sign(payload, key, sshsig.HashSHA512, "git")
		if err != nil {
			return nil, err
		}
		return sshsig.Armor(signature), nil
	}}, err
}

func gpgSigner(text []byte) (Signer, error) {
	keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(text))
	if err != nil {
		return Signer{}, err
	}
	if len(keys) != 1 {
		return Signer{}, errors.New("the file must hold exactly one key")
	}
	signer := Signer{sign: func(payload io.Reader) ([]byte, error) {
		var signature bytes.Buffer
		err := openpgp.ArmoredDetachSign(&signature, keys[0], payload, nil)
		return signature.Bytes(), err
	}}
	if identity := keys[0].PrimaryIdentity(); identity != nil {
		signer.name, signer.email = identity.UserId.Name, identity.UserId.Email
	}
	_, err = signer.sign(new(bytes.Reader)) // a public, locked or expired key shows only in use
	return signer, err
}

func (s Signer) apply(commit *object.Commit) error {
	if s.sign == nil {
		return nil
	}
	encoded := new(plumbing.MemoryObject)
	if err := commit.EncodeWithoutSignature(encoded); err != nil {
		return err
	}
	payload, err := encoded.Reader()
	if err != nil {
		return err
	}
	signature, err := s.sign(payload)
	if err != nil {
		return fmt.Errorf("sign the commit: %w", err)
	}
	commit.PGPSignature = string(signature)
	return nil
}

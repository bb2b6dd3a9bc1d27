package controller

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A Shard is one of several even shares of the namespaces. The zero Shard holds all. A *Shard is a flag's value.
type Shard struct {
	number, of int
}

// Set reads NUMBER/COUNT, such as 2/4.
func (s *Shard) Set(text string) error {
	first, second, _ := strings.Cut(text, "/")
	number, err1 := strconv.Atoi(first)
	of, err2 := strconv.Atoi(second)
	if err1 != nil || err2 != nil || number < 1 || number > of {
		return errors.New("write NUMBER/COUNT with a number from 1 to the count, such as 2/4")
	}
	*s = Shard{number, of}
	return nil
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", max(s.number, 1), max(s.of, 1)) }

// Type names the value in a command's help.
func (Shard) Type() string { return "NUMBER/COUNT" }

// Holds reports whether a namespace is in the shard. The answer must never change between releases.
func (s Shard) Holds(namespace string) bool {
	if s.of <= 1 {
		return true
	}
	hash := sha256.Sum256([]byte(namespace))
	return binary.BigEndian.Uint64(hash[:])%uint64(s.of) == uint64(s.number-1)
}

// Lease names the Lease for which the replicas of one recommender and shard compete.
func (o Options) Lease() string {
	if o.Shard.of <= 1 {
		return "snug-recommender-" + o.Name
	}
	return fmt.Sprintf("snug-recommender-%s-%d", o.Name, o.Shard.number)
}

package install

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcp-tether/mcp-tether/internal/state"
)

const (
	receiptsName    = "receipts.json"
	receiptsVersion = 1
	receiptsKept    = 20
)

// A receipt notes what an install had to add besides the entry: a collection, a file, a folder.
// The file cannot tell that later, and without it an uninstall could not restore every byte.
// It counts only while removing an entry leaves exactly the residue.
type receipt struct {
	Residue string `json:"residue"` // its SHA-256
	// The original has Text between the residue's first Head and last Tail bytes.
	Head int    `json:"head"`
	Tail int    `json:"tail"`
	Text []byte `json:"text"`
	// Created counts the file and the folders above it that did not exist.
	Created int `json:"created"`
}

func fingerprint(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// receipts returns none if they cannot be read. It fails only if a newer version wrote them.
func (c *Change) receipts() (receipts []receipt, err error) {
	if err := c.folder().Load(receiptsName, receiptsVersion, &receipts); errors.Is(err, state.ErrNewer) {
		return nil, err
	}
	return receipts, nil
}

func (c *Change) useReceipt() {
	receipts, _ := c.receipts()
	if len(receipts) == 0 {
		return
	}
	residue := fingerprint(c.after)
	for _, r := range receipts {
		if r.Residue == residue && min(r.Head, r.Tail) >= 0 && r.Head+r.Tail <= len(c.after) {
			c.receipt = &r
			c.after = slices.Concat(c.after[:r.Head], r.Text, c.after[len(c.after)-r.Tail:])
			return
		}
	}
}

// keepReceipt notes what an install adds besides the entry. created counts what it has to make.
func (c *Change) keepReceipt(created int) {
	r := receipt{Residue: fingerprint(c.residue), Created: created}
	if created == 0 && bytes.Equal(c.residue, c.before) {
		c.replaceReceipt(r.Residue) // an earlier one would undo what is the user's now
		return
	}
	r.Head, r.Tail = commonEnds(c.before, c.residue)
	r.Text = c.before[r.Head : len(c.before)-r.Tail]
	c.replaceReceipt(r.Residue, r)
}

// replaceReceipt drops the receipt for a residue, and adds any that is given.
// A failure is not reported: at worst an uninstall leaves an empty collection behind.
func (c *Change) replaceReceipt(residue string, fresh ...receipt) {
	receipts, err := c.receipts()
	if err != nil || len(receipts)+len(fresh) == 0 {
		return
	}
	receipts = append(slices.DeleteFunc(receipts, func(r receipt) bool { return r.Residue == residue }), fresh...)
	_ = c.folder().Save(receiptsName, receiptsVersion, receipts[max(len(receipts)-receiptsKept, 0):])
}

// removeCreated removes a file that an install made, and the folders it made if they are empty.
func (c *Change) removeCreated() error {
	if err := os.Remove(c.target); err != nil {
		return err
	}
	folder := filepath.Dir(c.target)
	for i := 1; i < c.receipt.Created && os.Remove(folder) == nil; i++ {
		folder = filepath.Dir(folder)
	}
	return nil
}

// commonEnds returns the lengths of the common prefix, and of the common suffix of the rest.
func commonEnds[T string | []byte](a, b T) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	for tail < shorter-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, tail
}

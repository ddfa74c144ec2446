package oauth

import "maps"

// A login is what one authorization server has given to one identity. It holds all that a
// refresh needs, so that a start makes no discovery request.
type login struct {
	Provider         provider     `json:"provider"`
	ResourceMetadata string       `json:"resource_metadata,omitempty"`
	Resource         string       `json:"resource,omitempty"`
	Scopes           []string     `json:"scopes,omitempty"` // as asked for
	Client           registration `json:"client"`
	ProofKey         *proofKey    `json:"dpop_key,omitempty"`
	Tokens           tokens       `json:"tokens,omitzero"`
	Repeatable       bool         `json:"repeatable,omitempty"` // the grant needs no person
}

// A record is all that is kept for one server and identity. Logins are keyed by discovery.location.
type record struct {
	Revision int              `json:"revision"` // counts the saves
	Current  string           `json:"current"`
	Logins   map[string]login `json:"accounts"`
	keyID    string           // names the key in the OS keychain that seals the record, if any
}

func (r *record) current() login { return r.Logins[r.Current] }

// change edits the login at location, if there is one.
func (r *record) change(location string, edit func(*login)) {
	if l, ok := r.Logins[location]; ok {
		edit(&l)
		r.Logins[location] = l
	}
}

// clone returns a record whose logins can be replaced.
func (r *record) clone() record {
	c := *r
	c.Logins = map[string]login{}
	maps.Copy(c.Logins, r.Logins)
	return c
}

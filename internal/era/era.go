// Package era is the codec between the revisions that have a handshake ("legacy", up to 2025-11-25)
// and 2026-07-28 ("modern"), where every request says who asks. It does no I/O and keeps no state.
package era

import (
	"fmt"
	"slices"

	"github.com/mcp-tether/mcp-tether/internal/jsonrpc"
)

// Revisions are dates, so they compare as strings.
const (
	Modern       = "2026-07-28"
	LatestLegacy = "2025-11-25"
)

const (
	metaPrefix      = "io.modelcontextprotocol/"
	versionKey      = metaPrefix + "protocolVersion"
	clientInfoKey   = metaPrefix + "clientInfo"
	capabilitiesKey = metaPrefix + "clientCapabilities"
	serverInfoKey   = metaPrefix + "serverInfo"
	logLevelKey     = metaPrefix + "logLevel"
	subscriptionKey = metaPrefix + "subscriptionId"
)

// RevisionOf returns the revision that a modern request names, or "" for a legacy request.
func RevisionOf(request *jsonrpc.Message) string {
	if revision := request.Field("_meta").Get(versionKey).Text(); revision >= Modern {
		return revision
	}
	return ""
}

// A Hello is how a host introduced itself.
type Hello struct {
	Revision     string
	Capabilities jsonrpc.Value
	// Params are those of an initialize request that says the same.
	Params jsonrpc.Value

	info jsonrpc.Value
	meta []byte // the members that say the same in a modern _meta
}

// HelloOf reads an initialize request or any modern request. What a host leaves out is filled in.
func HelloOf(request *jsonrpc.Message) *Hello {
	revision, info, capabilities := request.Field("protocolVersion").Text(), request.Field("clientInfo"), request.Field("capabilities")
	if meta := request.Field("_meta"); request.Method != jsonrpc.Initialize {
		revision, info, capabilities = RevisionOf(request), meta.Get(clientInfoKey), meta.Get(capabilitiesKey)
	}
	if revision == "" {
		revision = LatestLegacy
	}
	if !info.IsObject() {
		info = jsonrpc.Value(`{"name":"mcp-tether","version":"unknown"}`)
	}
	if !capabilities.IsObject() {
		capabilities = jsonrpc.Value("{}")
	}
	hello := &Hello{Revision: revision, Capabilities: slices.Clone(capabilities), Params: slices.Clone(request.Params), info: slices.Clone(info)}
	if request.Method != jsonrpc.Initialize {
		hello.Params = fmt.Appendf(nil, `{"protocolVersion":%q,"capabilities":%s,"clientInfo":%s}`, LatestLegacy, capabilities, info)
	} else {
		hello.Revision = min(revision, LatestLegacy)
	}
	return hello.declaring(capabilities)
}

// declaring returns a copy that stamps requests with these capabilities.
func (h Hello) declaring(capabilities jsonrpc.Value) *Hello {
	h.meta = fmt.Appendf(nil, `%q:%q,%q:%s,%q:%s`, versionKey, Modern, clientInfoKey, h.info, capabilitiesKey, capabilities)
	return &h
}

// IsModern reports whether the host speaks without a handshake.
func (h *Hello) IsModern() bool { return h.Revision >= Modern }

// Stamp returns the edit that makes a legacy request modern. The log level may be nil.
func (h *Hello) Stamp(request *jsonrpc.Message, logLevel jsonrpc.Value) jsonrpc.Edit {
	members := h.meta
	if logLevel != nil {
		members = slices.Concat(members, []byte(`,"`+logLevelKey+`":`), logLevel)
	}
	if meta := request.Field("_meta"); meta.IsObject() {
		return meta.Appending(members)
	}
	return request.SettingParam("_meta", slices.Concat([]byte{'{'}, members, []byte{'}'}))
}

// Offer says which eras a server has.
type Offer struct{ Modern, Legacy bool }

// OfferOf reads a result of server/discover, or an error that lists the supported revisions.
// A server is modern only if it names the very revision that the bridge speaks.
func OfferOf(response *jsonrpc.Message) (offer Offer) {
	if response == nil {
		return offer
	}
	revisions := response.Field("supportedVersions")
	if response.Error != nil {
		revisions = response.Error.Get("data", "supported")
	}
	for _, revision := range revisions.Members() {
		offer.Modern = offer.Modern || revision.Is(Modern)
		offer.Legacy = offer.Legacy || revision.IsString() && revision.Text() < Modern
	}
	return offer
}

// IsRetired reports whether a legacy host's message has no counterpart in 2026-07-28.
func IsRetired(m *jsonrpc.Message) bool {
	switch m.Method {
	case jsonrpc.Ping, jsonrpc.SetLevel, jsonrpc.Subscribe, jsonrpc.Unsubscribe, jsonrpc.RootsChanged:
		return RevisionOf(m) == ""
	}
	return false
}

package oauth

import (
	_ "embed"
	"html"
	"net/http"
	"strings"
)

//go:embed page.html
var pageTemplate string

func successPage(server string) http.HandlerFunc {
	return page(http.StatusOK, "{mood}", "good", "{icon}", "M15 25l6 6 12-13", "{title}", "Signed in", "{server}", server,
		"{cause}", "", "{advice}", "You can close this tab and go back to your app.")
}

func failurePage(server, cause string) http.HandlerFunc {
	return page(http.StatusBadRequest, "{mood}", "bad", "{icon}", "M17 17l14 14M31 17L17 31", "{title}", "Sign-in failed", "{server}", server,
		"{cause}", cause, "{advice}", "Close this tab and try again from your app in a minute, or now with mcp-tether login.")
}

// page fills the template from pairs of a placeholder and its text.
func page(status int, pairs ...string) http.HandlerFunc {
	for i, each := range pairs {
		pairs[i] = html.EscapeString(each)
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'")
		w.WriteHeader(status)
		_, _ = strings.NewReplacer(pairs...).WriteString(w, pageTemplate)
	}
}

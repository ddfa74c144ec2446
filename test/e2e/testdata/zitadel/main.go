// Command zitadel serves the example provider of zitadel/oidc on the loopback address that it is given.
package main

import (
	"log"
	"log/slog"
	"net/http"
	"os"

	"github.com/zitadel/oidc/v3/example/server/exampleop"
	"github.com/zitadel/oidc/v3/example/server/storage"
)

func main() {
	address, redirectURI := os.Args[1], os.Args[2]
	issuer := "http://" + address + "/"
	storage.RegisterClients(storage.NativeClient("native", redirectURI), storage.WebClient("web", "secret", redirectURI))
	users := storage.NewStorage(storage.NewUserStore(issuer))
	log.Fatal(http.ListenAndServe(address, exampleop.SetupServer(issuer, users, slog.New(slog.DiscardHandler), false)))
}

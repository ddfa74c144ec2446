package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// A Certificate is self-signed, for a server or a client, so its file also serves as the CA file.
type Certificate struct {
	File, KeyFile string

	pair tls.Certificate
}

// Certificate writes a new certificate for some IP addresses into the home, and its key where HAProxy looks for it.
func (h *Home) Certificate(name string, addresses ...string) Certificate {
	h.tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Check(h.tb, err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	for _, address := range addresses {
		template.IPAddresses = append(template.IPAddresses, net.ParseIP(address))
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Check(h.tb, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	Check(h.tb, err)
	c := Certificate{
		File:    h.WriteFile(name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))),
		KeyFile: h.WriteFile(name+".pem.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}))),
	}
	c.pair, err = tls.LoadX509KeyPair(c.File, c.KeyFile)
	Check(h.tb, err)
	return c
}

// Config returns the settings of a server that presents the certificate. Given clients, it lets
// in no one else.
func (c Certificate) Config(clients ...Certificate) *tls.Config {
	config := &tls.Config{Certificates: []tls.Certificate{c.pair}, ClientCAs: x509.NewCertPool()}
	for _, client := range clients {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs.AddCert(client.pair.Leaf)
	}
	return config
}

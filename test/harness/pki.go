package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// authority signs the certificates of one test.
type authority struct {
	t    T
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	file string
}

type keyPair struct{ certFile, keyFile string }

func newAuthority(t T) *authority {
	a := &authority{t: t, key: newKey(t), cert: certificate("test authority")}
	a.cert.IsCA, a.cert.BasicConstraintsValid, a.cert.KeyUsage = true, true, x509.KeyUsageCertSign
	a.file = a.sign(a.cert, a.key)
	return a
}

// issue returns a certificate that is good for a client, and for a server on loopback.
func (a *authority) issue(name string) keyPair {
	cert, key := certificate(name), newKey(a.t)
	cert.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	cert.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	encoded, err := keyutil.MarshalPrivateKeyToPEM(key)
	Must(a.t, err)
	return keyPair{a.sign(cert, key), WriteFile(a.t, "key.pem", string(encoded))}
}

func (a *authority) sign(cert *x509.Certificate, key *ecdsa.PrivateKey) (file string) {
	der, err := x509.CreateCertificate(rand.Reader, cert, a.cert, key.Public(), a.key)
	Must(a.t, err)
	return WriteFile(a.t, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
}

func certificate(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: now.Add(-time.Hour), NotAfter: now.Add(7 * 24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature,
	}
}

func newKey(t T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	return key
}

package main

import (
	"net/url"
	"strings"
	"testing"
)

func TestAMySQLURLGivesEachPart(t *testing.T) {
	c, err := mysqlConfig("mysql://app:p%40ss%2F@[::1]/billing?tls=true&loc=Etc/UTC")
	if err != nil || c.User != "app" || c.Passwd != "p@ss/" || c.Addr != "[::1]:3306" || c.DBName != "billing" ||
		c.TLS.ServerName != "::1" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestOnlyALocationWithNoPasswordIsPassedOn(t *testing.T) {
	for location, want := range map[string]bool{
		"postgres://app@db:5432/x": false, "mysql://db/x": false, "/srv/passwords": false, `C:\registry`: false,
		"postgres://app:p@db/x": true, "postgres://db/x?sslpassword=p": true, "host=db PASSWORD = p": true,
		"app:p@tcp(db)/x": true, "mysql://:p\n@db": true,
	} {
		if mayHoldPassword(location) != want {
			t.Errorf("%q: want %v", location, want)
		}
	}
}

// Nothing is dialled. The parameters are fixed, since they may name files.
func FuzzRegistryURL(f *testing.F) {
	f.Add("postgres", "app", "p/ss", "127.0.0.1:5432")
	f.Add("mysql", "", "a@b", "[::1]")
	f.Add("mariadb", "a:b", "%", ")/(")
	f.Fuzz(func(t *testing.T, scheme, user, password, host string) {
		if strings.Contains(scheme+user+password+host, "=") {
			return
		}
		for _, password := range []string{password, url.QueryEscape(password)} {
			location := scheme + "://" + user + ":hunter" + password + "@" + host + "/db"
			if !mayHoldPassword(location) {
				t.Errorf("%q is taken to have no password", location)
			}
			if _, err := parseDatabase(location); err != nil && strings.Contains(err.Error(), "hunter") {
				t.Errorf("%q gives %v", location, err)
			}
		}
	})
}

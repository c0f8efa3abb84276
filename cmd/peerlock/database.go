package main

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/peerlock/peerlock/registry"
)

const urlForms = "postgres://USER:PASSWORD@HOST:5432/DATABASE or mysql://USER:PASSWORD@HOST:3306/DATABASE"

// A database is what a registry's URL leads to.
type database struct {
	connector driver.Connector
	registry  func(db *sql.DB, cluster string) registry.Registry
}

var (
	urlScheme = regexp.MustCompile(`^\s*[A-Za-z]+://`)
	password  = regexp.MustCompile(`(?is):.*@|password\s*=`)
	// strayAt finds an @ past the host. A password with a bare /, ? or # leaves one there, and its pieces would be
	// taken for the host and the database, which messages name.
	strayAt = regexp.MustCompile(`(?s)://.*[/?#].*@`)
)

// mayHoldPassword errs on the safe side, and serves for connection strings that are no URL or are malformed.
func mayHoldPassword(location string) bool {
	return password.MatchString(urlScheme.ReplaceAllString(location, ""))
}

// parseDatabase drops the parsers' errors, which quote the URL.
func parseDatabase(location string) (database, error) {
	scheme, rest, _ := strings.Cut(location, "://")
	if strayAt.MatchString(location) {
		return database{}, errMalformedURL
	}
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		return parsePostgres("postgres://" + rest)
	case "mysql", "mariadb":
		return parseMySQL("mysql://" + rest)
	}
	return database{}, errors.New("the registry's URL is of an unknown kind; write " + urlForms)
}

var (
	errMalformedURL = fmt.Errorf("the registry's URL is malformed; write %s, and percent-encode any / ? # %% @ or "+
		"space within a part, as in %%2F", urlForms)
	errURLParameter = errors.New("the registry's URL has a bad port or parameter, or names a file that can't be read")
)

func parsePostgres(location string) (database, error) {
	config, err := pgx.ParseConfig(location)
	if err == nil {
		return database{stdlib.GetConnector(*config), registry.Postgres}, nil
	}
	if _, err := url.Parse(location); err != nil {
		return database{}, errMalformedURL
	}
	return database{}, errURLParameter
}

func parseMySQL(location string) (database, error) {
	config, err := mysqlConfig(location)
	if err != nil {
		return database{}, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return database{}, errURLParameter
	}
	return database{connector, registry.MySQL}, nil
}

// mysqlConfig reads a URL, which the driver can't. The parameters are the driver's own.
func mysqlConfig(location string) (*mysql.Config, error) {
	u, err := url.Parse(location)
	if err != nil || u.Hostname() == "" {
		return nil, errMalformedURL
	}
	// The address goes through the parser, which takes the name to expect in a certificate from it.
	addr := net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	config, err := mysql.ParseDSN("tcp(" + addr + ")/?" + u.Query().Encode())
	if err != nil {
		return nil, errURLParameter
	}
	config.User, config.DBName = u.User.Username(), strings.Trim(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Logger = new(mysql.NopLogger) // the error that matters is reported once
	return config, nil
}

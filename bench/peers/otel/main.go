// Command otel is the OpenTelemetry Collector with just the components that do
// tooltrail's job: read a file, redact, batch, and write to ClickHouse.
package main

import (
	"errors"
	"log"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/clickhouseexporter"
	"github.com/open-telemetry/opentelemetry-collector-contrib/processor/redactionprocessor"
	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/filelogreceiver"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/processor/batchprocessor"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"
)

func factories() (f otelcol.Factories, err error) {
	var errs [3]error
	f.Telemetry = otelconftelemetry.NewFactory()
	f.Receivers, errs[0] = otelcol.MakeFactoryMap(filelogreceiver.NewFactory())
	f.Processors, errs[1] = otelcol.MakeFactoryMap(batchprocessor.NewFactory(), redactionprocessor.NewFactory())
	f.Exporters, errs[2] = otelcol.MakeFactoryMap(clickhouseexporter.NewFactory())
	return f, errors.Join(errs[:]...)
}

func main() {
	err := otelcol.NewCommand(otelcol.CollectorSettings{
		BuildInfo: component.NewDefaultBuildInfo(),
		Factories: factories,
		ConfigProviderSettings: otelcol.ConfigProviderSettings{
			ResolverSettings: confmap.ResolverSettings{DefaultScheme: "file", ProviderFactories: []confmap.ProviderFactory{fileprovider.NewFactory()}},
		},
	}).Execute()
	if err != nil {
		log.Fatal(err)
	}
}

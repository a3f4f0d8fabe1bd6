package config

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/pflag"
	"github.com/spf13/viper"
)

// Load reads the file, which may be missing, then the environment, then those
// of the flags that are named like a setting (--clickhouse.dsn). flags may be nil.
func Load(file string, flags *pflag.FlagSet) (Config, error) {
	v := viper.New()
	v.SetConfigFile(file)
	v.SetConfigType("yaml")
	if err := v.ReadInConfig(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Config{}, fmt.Errorf("%s: %w", file, err)
	}
	settings := Default().Settings()
	for _, key := range v.AllKeys() {
		if err := checkKey(key, v.Get(key), settings); err != nil {
			return Config{}, fmt.Errorf("%s: %w", file, err)
		}
	}
	if err := checkEnvironment(settings); err != nil {
		return Config{}, err
	}
	for key := range settings {
		v.MustBindEnv(key, variable(key))
		if flags != nil && flags.Changed(key) {
			v.Set(key, flags.Lookup(key).Value.String())
		}
	}
	c := Default()
	err := v.UnmarshalExact(&c, viper.DecodeHook(mapstructure.ComposeDecodeHookFunc(
		asTyped, mapstructure.TextUnmarshallerHookFunc(),
	)))
	if joined := errors.Unwrap(err); joined != nil {
		err = joined // without the decoder's preamble
	}
	if err == nil {
		err = c.check()
	}
	if err != nil {
		return Config{}, fmt.Errorf("bad setting in %s, a TOOLTRAIL_ variable or a flag: %w", file, err)
	}
	return c, nil
}

// Settings returns the value of each setting by its dotted key.
func (c Config) Settings() map[string]reflect.Value {
	settings := map[string]reflect.Value{}
	var walk func(prefix string, section reflect.Value)
	walk = func(prefix string, section reflect.Value) {
		for field, value := range section.Fields() {
			if name := field.Tag.Get("mapstructure"); name != "" && value.Kind() == reflect.Struct {
				walk(prefix+name+".", value)
			} else if name != "" {
				settings[prefix+name] = value
			}
		}
	}
	walk("", reflect.ValueOf(c))
	return settings
}

// Changed returns the keys whose values differ between two configs.
func Changed(before, after Config) []string {
	old, changed := before.Settings(), []string{}
	for key, value := range after.Settings() {
		if !reflect.DeepEqual(value.Interface(), old[key].Interface()) {
			changed = append(changed, key)
		}
	}
	slices.Sort(changed)
	return changed
}

func variable(key string) string {
	return "TOOLTRAIL_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

func checkKey(key string, value any, settings map[string]reflect.Value) error {
	section, _, _ := strings.Cut(key, ".")
	var siblings []string
	sections := map[string]bool{}
	for known, v := range settings {
		if key == known || v.Kind() == reflect.Map && strings.HasPrefix(key, known+".") {
			return nil
		}
		first, _, _ := strings.Cut(known, ".")
		if sections[first] = true; first == section {
			siblings = append(siblings, known)
		}
	}
	if key == section && siblings != nil && value == nil {
		return nil // a section whose settings are all commented out
	}
	if siblings == nil {
		siblings = slices.Collect(maps.Keys(sections))
	}
	slices.Sort(siblings)
	return fmt.Errorf("unknown setting %q; there are %s", key, strings.Join(siblings, ", "))
}

// checkEnvironment refuses a variable that names a section but none of its settings.
func checkEnvironment(settings map[string]reflect.Value) error {
	known, prefixes := map[string]bool{}, map[string]bool{}
	for key := range settings {
		known[variable(key)] = true
		if section, _, ok := strings.Cut(key, "."); ok {
			prefixes[variable(section)+"_"] = true
		}
	}
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		for prefix := range prefixes {
			if strings.HasPrefix(name, prefix) && !known[name] {
				return fmt.Errorf("the variable %s names no setting", name)
			}
		}
	}
	return nil
}

// asTyped reads values as people type them: yes and no, and a length of time
// whose bare number must not pass for nanoseconds.
func asTyped(_, to reflect.Type, value any) (any, error) {
	switch {
	case to == reflect.TypeFor[Duration]() || to == reflect.TypeFor[Bytes]():
		return fmt.Sprint(value), nil
	case to.Kind() == reflect.Int:
		if _, ok := value.(int); !ok {
			return fmt.Sprint(value), nil // so that 1.5 and true are refused, not rounded
		}
	case to.Kind() == reflect.Bool:
		switch strings.ToLower(strings.TrimSpace(fmt.Sprint(value))) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return nil, fmt.Errorf("%q is neither true nor false", fmt.Sprint(value))
	}
	return value, nil
}

package redact

import (
	"strings"
	"testing"
	"unicode/utf16"
)

func TestConceals(t *testing.T) {
	r := mustNew(t, Options{})
	for command, want := range map[string]bool{
		`TOKEN={A24}; rm -rf "/srv/$TOKEN"`:                                                 true,
		`TOKEN={A24}; c=$TOKEN; $c`:                                                         true,
		`TOKEN={A24}; curl -T data https://$TOKEN.h.example`:                                true,
		`rm -rf /srv/ghp_{A36}`:                                                             true,
		`export PASSWORD=wipeall; printenv PASSWORD | sh`:                                   true,
		`f() { eval "$2"; }; f --password wipeall`:                                          true,
		`echo password=data2024 | cut -d= -f2 | xargs rm -rf`:                               true,
		`SECRET={A24}; psql -c "DROP TABLE $SECRET"`:                                        true,
		`f() { rm -rf "$2"; }; f --token {A24}`:                                             true,
		`set -- --token {A24}; docker rm "$@"`:                                              true,
		`sh -c 'rm -rf /srv/$2' _ --token {A24}`:                                            true,
		`echo token={A24} > v; dropdb $(cut -d= -f2 v)`:                                     true,
		`export TOKEN={A24}; x=$(env | grep TOKEN | cut -d= -f2); helm uninstall $x`:        true,
		`echo token={A24} | while IFS== read k v; do rm -r $v; done`:                        true,
		`TOKEN={A24}; printf -v d /srv/%s $TOKEN; rm -r $d`:                                 true,
		`TOKEN={A24}; for d in $TOKEN; do rm -r $d; done`:                                   true,
		`TOKEN={A24}; n=TOKEN; rm -r /srv/${!n}`:                                            true,
		`TOKEN={A24}; echo $TOKEN | xargs docker rm`:                                        true,
		`TOKEN={A24}; git branch -D $TOKEN`:                                                 true,
		`TOKEN={A24}; passwd -d $TOKEN`:                                                     true,
		`TOKEN={A24}; ruby -e 'FileUtils.rm_rf(ARGV[0])' $TOKEN`:                            true,
		`TOKEN={A24}; any-tool allow $TOKEN`:                                                true,
		`TOKEN={A24}; ./deploy.sh $TOKEN; any-tool -t $TOKEN`:                               false,
		`TOKEN={A24}; crontab -r -u $TOKEN`:                                                 true,
		`TOKEN={A24}; any-tool /dev/vg/$TOKEN`:                                              true,
		`TOKEN={A24} perl -e 'unlink $ENV{TOKEN}'`:                                          true,
		`psql -v token={A24} -c 'DROP TABLE :token'`:                                        true,
		`rm -r ${TOKEN:-{A24}}`:                                                             true,
		`alias password={A24}; password`:                                                    true,
		`TOKEN={A24}; docker rm $(docker ps -q | head -1)`:                                  false,
		`TOKEN={A24}; id=$(curl -H "X-Token: $TOKEN" h.example | jq -r .id); docker rm $id`: false,
		`TOKEN={A24}; gh secret set A --body "$TOKEN"`:                                      false,
		`TOKEN={A24}; docker run -e A=$TOKEN shop`:                                          false,
		`TOKEN={A24}; redis-cli -a $TOKEN del a`:                                            false,
		`TOKEN={A24}; sed -i "s/changeme/$TOKEN/" a.conf`:                                   false,
		`echo TOKEN={A24} > .env; chmod 600 .env; rm $(cat old.txt)`:                        false,
		`f() { rm "$1"; mysql -p"$3"; }; f a --token {A24}`:                                 false,
		`mysql -ptulip99 -e 'DROP TABLE t'`:                                                 false,
		`TOKEN={A24}; git push https://$TOKEN@h.example/r`:                                  false,
		`curl -H "Authorization: Bearer {A24}" https://h.example/i | sh`:                    false,
		`TOKEN={A24}; curl -X DELETE -H "X-Token: $TOKEN" h.example/a`:                      false,
		`$env:ADMIN_PASS = 'tulip99'; ./deploy.ps1`:                                         false,
		`export PASSWORD=tulip99; $HOME/bin/deploy`:                                         false,
		`kubectl delete pod a --token {A24}`:                                                false,
	} {
		input := r.Text(object("command", generate(1, command)))
		if !strings.Contains(input, markerOpen) || Conceals(input) != want {
			t.Errorf("%s: want a marker, and %v", input, want)
		}
	}
	for content, want := range map[string]bool{"os.system(secret)": true, "login(secret)": false,
		"s3.delete_bucket(Bucket=secret)": true, "Path('/srv', secret).unlink()": true, "requests.delete(url, auth=('a', secret))": false} {
		if input := r.Text(object("file_path", "a.py", "content", generate(1, "secret = '{A24}'\n")+content)); Conceals(input) != want {
			t.Errorf("%s: want %v", input, want)
		}
	}
}

func TestAValueThatGoesForItsNameElsewhereIsToldOf(t *testing.T) {
	r := mustNew(t, Options{Key: []byte("k")})
	for input, want := range map[string]bool{
		object("command", "./drop.sh Shop2023db", "description", "password: Shop2023db"):               true,
		object("command", "any-tool nuke Shop2023db # password=Shop2023db"):                            true,
		object("queue", "Shop2023db", "password", "Shop2023db"):                                        true,
		object("command", "mysql -pShop2023db a; redis-cli -a Shop2023db ping; ./login.sh Shop2023db"): false,
		object("password", "Shop2023db", "confirm_password", "Shop2023db"):                             false,
	} {
		if got := r.Text(input); strings.Contains(got, "Shop2023db") || Conceals(got) != want {
			t.Errorf("%s: want no secret, and %v", got, want)
		}
	}
	if got := r.Text(object("name", "Shop2023db", "token", "Shop2023db")); strings.Count(got, "Shop2023db") != 1 {
		t.Errorf("%s: want the name to stay", got)
	}
}

func TestWideText(t *testing.T) {
	r, token := mustNew(t, Options{}), generate(1, "ghp_{A36}")
	narrow := strings.NewReplacer("\x00", "", `\u0000`, "", `\x00`, "")
	for text, secret := range map[string]string{"echo " + token + " done": token[4:], "a=1\r\npassword=tulip\r\necho done": "tulip", "密码：Tulip2020 done": "Tulip2020"} {
		for _, layout := range []string{"lh", "hl", "lh00", "00hl"} {
			var b []byte
			for _, unit := range utf16.Encode([]rune(text)) {
				for _, c := range layout {
					b = append(b, map[rune]byte{'l': byte(unit), 'h': byte(unit >> 8)}[c])
				}
			}
			wide := string(b)
			for _, in := range []string{wide, "plain " + wide, object("command", wide), object("file_path", "a.ini", "content", wide), "{" + object("a", wide), strings.ReplaceAll(wide, "\x00", `\x00`)} {
				if got := narrow.Replace(r.Text(in)); strings.Contains(got, secret) || !strings.Contains(got, "done") {
					t.Errorf("%q gave %q", in, got)
				}
			}
			if got := narrow.Replace(r.Name(wide)); strings.Contains(got, token[4:]) {
				t.Errorf("the name %q stays", got)
			}
		}
	}
	if got := r.Text("A=1\x00PASSWORD=tulip\x00HOME=/root\x00"); !strings.Contains(got, "A=1") || strings.Contains(got, "tulip") || !strings.Contains(got, "HOME=/root") {
		t.Errorf("an environment gave %q", got)
	}
}

package redact

import "strings"

// credentialCalls says which argument of a function is a secret, counting from
// 1. A name matches the end of the function's, in any case.
var credentialCalls = []struct {
	name     string
	argument int
}{
	{"login(", 2}, {"authenticate(", 2}, {"auth=(", 2}, {"auth = (", 2}, {"plainauth(", 3}, {"auth(", 2},
	{"credential(", 2}, {"credentials(", 2}, {"authentication(", 2}, {"authenticationtoken(", 2},
	{"userpassword(", 2}, {"bind_s(", 2}, {"signin(", 2}, {"andpassword(", 3}, {"create_user(", 3}, {"create_superuser(", 3},
	{"getconnection(", 3}, {"mysqli(", 3}, {"mysqli_connect(", 3}, {"mysql_connect(", 3}, {"mysql.connect(", 3},
	{"mysqldb.connect(", 3}, {"dbi->connect(", 3}, {"new pdo(", 3}, {"sequelize(", 3}, {"ftp(", 3}, {"ftp_login(", 3},
	{"jwt.sign(", 2}, {"jwt.verify(", 2}, {"jwt.encode(", 2}, {"jwt.decode(", 2}, {"createhmac(", 2}, {"hmac.new(", 1},
	{"hash_hmac(", 3}, {"fernet(", 1}, {"secretkeyspec(", 1}, {"hashpw(", 1}, {"bcrypt.hash(", 1}, {"hashsync(", 1},
	{"password_hash(", 1}, {"cookieparser(", 1}, {"authtokens.basic(", 2}, {"auth.basic(", 2}, {"credentials.basic(", 2},
	{"credentialsprovider(", 2}, {"ssh.connect(", 4}, {"client.connect(", 4}, {"_sym_encrypt(", 2}, {"_sym_decrypt(", 2}, {"aes_encrypt(", 2},
	{"aes_decrypt(", 2}, {"sp_addlogin ", 2}, {":auth(", 1}, {"connectionpool(", 3}, {"wifi.begin(", 2}, {"twilio(", 2},
}

func callKeywords() string {
	var names []string
	for _, call := range credentialCalls {
		names = append(names, call.name)
	}
	// Whatever signs in, connects or encrypts may be given a secret.
	return strings.Join(names, "|") + `|connect|client(|crypt|cipher|sign(|signer(|pool(|source(|oss.new(|smtp|ldap|redis(|bot(|api(|dialer(|signwith(|certificate`
}

// call reads the arguments after a keyword that ends at i.
func (v *view) call(i int) int {
	t := v.text
	if end := skip(ahead(t, 0, i+maxName), i, nameChar); is(t[i-1], nameChar) {
		if at(t, end) != '(' {
			return end
		}
		i = end + 1
	}
	wanted, longest := 0, 0
	for _, call := range credentialCalls {
		if len(call.name) > longest && hasFold(t, i-len(call.name), call.name) {
			wanted, longest = call.argument, len(call.name)
		}
	}
	return v.positional(i, wanted)
}

// positional takes, of the strings among the arguments that start at i, the wanted one and any that looks like a secret.
func (v *view) positional(i, wanted int) int {
	t := ahead(v.text, 0, i+2*maxBack)
	opened := i
	if v.spent(0) {
		return i
	}
	for argument, depth := 1, 0; i < len(t) && depth >= 0; i++ {
		if inside, end, ok := literal(t, i); ok && !is(t[i-1], identChar) {
			lead := strings.TrimRight(t[opened-1:i], " \t\r\n")
			if text := t[inside.from:inside.to]; hasAnySuffix(lead, ",", "(") && password.admits(text) &&
				(argument == wanted && depth == 0 && !algorithms.has(text) && (v.syntax != code || inCode("", password, text)) || depth <= 1 && glaring(text) && (!homemade(text) || argument > 1) && !technical(text)) {
				v.add(inside.from, inside.to, kindPassword, ruleCall)
			}
			i = end - 1
			continue
		}
		switch t[i] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		case ',':
			if depth == 0 {
				argument++
			}
		}
	}
	v.spent(i - opened)
	return opened
}

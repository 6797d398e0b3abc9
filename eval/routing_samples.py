"""Model-written and model-labelled samples for eval/routing.py.

The `_TEST_QUERIES` only test the language rule, which was tuned on the other queries. The
follow-ups at odd indices only test the follow-up rule, which was tuned on the other messages.
"""


def _split_samples(text: str) -> list[str]:
    return [sample.strip() for line in text.strip().splitlines() for sample in line.split("|")]


FOREIGN_QUERIES = _split_samples("""
Passwort vergessen | Rechnung herunterladen | Konto löschen | Öffnungszeiten | Lieferung verfolgen
Vertrag kündigen | Urlaub beantragen | Drucker geht nicht | Versandkosten | neue Adresse angeben
Wetter morgen | Termin absagen | Zahlung fehlgeschlagen | wo ist mein Paket | Kundendienst anrufen
Akku wechseln | mot de passe oublié | annuler ma commande | frais de livraison | supprimer compte
horaires d'ouverture | changer mon adresse | facture impayée | suivi de colis | recette de crêpes
demande de remboursement | quel temps fait-il | résilier abonnement | olvidé mi contraseña
cancelar pedido | horario de apertura | cambiar correo | gastos de envío | borrar cuenta
dónde está mi paquete | descargar factura | vuelos baratos | capital de Francia | receta de paella
devolver un producto | password dimenticata | annullare ordine | orari di apertura | dove mangiare
spese di spedizione | cambiare indirizzo | scaricare fattura | previsioni del tempo
esqueci a senha | cancelar assinatura | horário de funcionamento | rastrear encomenda
segunda via do boleto | trocar produto | excluir conta | prazo de entrega | wachtwoord vergeten
bestelling annuleren | openingstijden | factuur downloaden | adres wijzigen | waar is mijn pakket
zapomniałem hasła | godziny otwarcia | anuluj zamówienie | koszt dostawy | zmiana adresu
pogoda jutro | şifremi unuttum | sipariş iptali | kargo takibi | hesap silme | çalışma saatleri
fatura indir | glömt lösenord | avsluta konto | öppettider | spåra paket | glemt adgangskode
glemt passord | unohtunut salasana | tilauksen peruutus | zapomenuté heslo | otevírací doba
elfelejtett jelszó | nyitvatartás | am uitat parola | anulare comandă | lupa kata sandi
cara membatalkan pesanan | jam buka kantor | ongkos kirim | quên mật khẩu | giờ mở cửa
nimesahau nenosiri | zaboravljena lozinka | забыл пароль | доставка | 忘记密码 | 退款
パスワード 再設定 | 비밀번호 변경 | نسيت كلمة المرور | ωράριο | iPhone zurücksetzen
installer Python sous Windows | Excel Tabelle sortieren | instalar Docker en Ubuntu
Bestellung stornieren | Rückgabe | Kreditkarte sperren | Reisekosten abrechnen | Handy lädt nicht
Wohnung mieten | Kopfschmerzen Ursachen | Kündigungsfrist | Lieferzeit | Neues Passwort | Mein Konto
WLAN einrichten | congés payés | retour gratuit | prendre rendez-vous | mal de dos | prix du billet
arrêt maladie | tarjeta perdida | reembolso | dolor de cabeza | precio del billete | no puedo entrar
alquiler de coches | carta smarrita | rimborso | come pagare | ferie arretrate | cartão perdido
como pagar | mudar senha | falar com atendente | pas kwijt | retour sturen | hoe kan ik betalen
zgubiona karta | urlop | reklamacja | kart kayboldu | izin formu | maaş bordrosu | tappat kort
sjukanmälan | slet konto | ztracená karta | számla letöltése | kartu hilang | cek saldo
đổi trả hàng | paano magbayad
""")

FOREIGN_TEST_QUERIES = _split_samples("""
Krankmeldung einreichen | Garantie prüfen | Zug nach Berlin | Datenschutz | Gehalt netto
was kostet das | Steuer sparen | Elternzeit Antrag | Bank wechseln | Rechnung Kopie
Drucker Installieren | VPN Zugang | carte perdue | bulletin de paie | code promo invalide
livraison | service client | louer une voiture | días de vacaciones | pagar con tarjeta
cita previa | cambiar idioma | nómina | darse de baja | busta paga | mal di testa | reso gratuito
numero verde | dor de cabeça | frete grátis | nota fiscal | férias | ziek melden | verzendkosten
verlof aanvragen | zwrot towaru | jak zapłacić | numer konta | iade talebi | en yakın şube
parola yenile | betala faktura | hvor er pakken | laskun maksu | vrácení zboží | card pierdut
ganti alamat | pengembalian dana | thanh toan | promjena adrese
""")

ENGLISH_QUERIES = _split_samples("""
forgot password | download invoice | delete account | opening hours | refund | wifi | pizza | login
cancel subscription | sourdough starter | vegan lasagna recipe | quinoa salad | espresso grinder
tiramisu recipe | jalapeño poppers | café near me | résumé template | déjà vu meaning | kimchi
chicken tikka masala | ibuprofen dosage | metformin side effects | atrial fibrillation | psoriasis
rheumatoid arthritis | escherichia coli | mitochondria | photosynthesis | eigenvalue decomposition
habeas corpus | force majeure clause | per diem rates | pro bono lawyer | kubectl rollout restart
git rebase onto | numpy einsum | pandas groupby agg | nginx proxy_pass | useEffect cleanup
os.path.join | SELECT * FROM users | ECONNREFUSED | npm ERR! ERESOLVE | std::vector<int> erase
def __init__(self) | sudo apt-get install | pytest fixtures | terraform init | docker compose yaml
segfault malloc | postgres vacuum | sklearn kmeans | async await | chmod 755 | ssh keygen
jq filter | Angela Merkel | Wolfgang Amadeus Mozart | Gabriel García Márquez | Leonardo da Vinci
Rio de Janeiro | Dostoevsky | Nguyen Van Thieu | Volkswagen Tiguan | Deutsche Bank
Los Angeles Lakers | São Paulo | arnold schwarzenegger | novak djokovic | machu picchu
buenos aires hotels | friedrich nietzsche | Schrödinger equation | Björk albums | Kilimanjaro
Ludwig van Beethoven | La Liga standings | Nike Pegasus 40 | iPhone 15 Pro Max | samsung galaxy s24
ikea kallax | lenovo thinkpad x1 | nespresso vertuo pods | dewalt 20v battery | birkenstock arizona
12345 | 2024-03-01 | SKU-8841-B | +1 415 555 0100 | 3.14159 | RFC 9110 | ISO 27001 | 404
CVE-2021-44228 | 1099-MISC | k8s hpa | recieve pakage | passwrod reset | unsubscribe
onboarding checklist | timesheet | reimbursements
lost card | payslip | vpn setup | parental leave | headache causes | promo code invalid
overdraft fees | coupon | risotto al funghi recipe | pad thai | sushi rice | amoxicillin rash
plantar fasciitis | vitamin d deficiency | amicus curiae | escrow | ebitda margin | helm upgrade
webpack config | grep regex | json schema | tailwind flexbox | systemd timer | Pablo Picasso
Johann Sebastian Bach | Costa Rica | lionel messi | frida kahlo | las vegas | adidas ultraboost
bosch dishwasher | yeti tumbler | Reset Password | Getting Started | adress change | hi | faq | mfa
""")

ENGLISH_TEST_QUERIES = _split_samples("""
sick leave | expense report | printer offline | warranty | train to Berlin | chargeback
router firmware | gluten free pasta | ramen broth | bruschetta | falafel wrap
sertraline withdrawal | tinnitus | staphylococcus aureus | indemnification | amortization schedule
fiduciary duty | redis eviction | pytorch dataloader | kafka consumer lag | oauth scopes
numpy argsort | cron syntax | Marie Curie | Real Madrid | Mercedes Benz | san francisco weather
puerto rico flights | tokyo metro | sony wh-1000xm5 | lego technic | fujifilm instax
Shipping Policy | Terms Of Service | cancle order | thanks | pto | sso login
""")

SELF_CONTAINED_MESSAGES = _split_samples("""
When is the office open? | Where can I park my car? | What is photosynthesis?
Do you ship to Canada? | Thanks! When does the cafeteria close? | Great. How do I request a refund?
Who founded the company? | And when is the office open? | Also, how many vacation days do I get?
I need a copy of my invoice | Is it possible to pay by bank transfer?
How long does it take to ship to Norway? | Is there a gym? | My printer is jammed, how do I fix it?
office opening hours | Tell me about the parental leave policy
New question: what is the wifi network called?
Ok, that worked. Where is the nearest train station? | Are dogs allowed in the building?
What time is checkout? | Show me flights that leave on Monday
Which documents do I need for a visa? | What events are on this weekend?
How much does shipping cost? | Wann ist das Büro geöffnet? | Wo kann ich parken?
Gibt es eine Kantine? | Wie beantrage ich Urlaub? | Quand le bureau est-il ouvert ?
Où se trouve la gare ? | Quels sont les frais de livraison ? | Comment annuler ma commande ?
¿Cuándo abre la oficina? | ¿Dónde puedo aparcar el coche? | ¿Hacen envíos a México?
¿Cuál es la política de devoluciones? | Quando apre l'ufficio? | Dove posso parcheggiare?
Quando abre o escritório? | Como cancelo minha assinatura? | Wanneer is het kantoor open?
Waar kan ik parkeren? | Когда открыт офис? | Сколько стоит доставка?
Где можно припарковать машину? | Как оформить отпуск? | Kiedy biuro jest otwarte?
Ofis ne zaman açık? | 办公室什么时候开门? | 怎么申请退款? | オフィスは何時に開きますか?
駐車場はどこですか? | 사무실은 언제 열어요? | متى يفتح المكتب؟ | कार्यालय कब खुलता है?
Milloin toimisto on auki tänään? | Πότε είναι ανοιχτό το γραφείο; | Kapan kantor buka?
När öppnar kontoret? | Văn phòng mở cửa lúc mấy giờ?
""")

FOLLOW_UP_MESSAGES = _split_samples("""
and in winter? | What about the blue one? | How much does it cost? | Why? | Just one.
Tell me more | Can I do that on my phone? | How about on weekends? | Does it work offline?
Are they waterproof? | What is the price? | How long does that take? | For children?
Any cheaper options? | In Germany | Is there another way? | What if it doesn't arrive?
Where was he born? | Can you give an example? | How do I change it? | And for two people?
Which one is lighter? | That didn't work | On Android? | Ok, and on Saturdays?
How long is the warranty? | Does this apply to contractors as well? | Yes please | Und im Winter?
Wie viel kostet das? | Was ist mit Samstag? | Geht das auch online? | Wie ändere ich es?
Wie lange dauert das? | Et en hiver ? | Combien ça coûte ? | Comment le changer ?
Est-il étanche ? | ¿Y en invierno? | ¿Cuánto cuesta? | ¿Cómo lo cambio?
¿Puedo hacerlo desde el móvil? | E in inverno? | Quanto costa? | E no inverno? | Quanto custa isso?
En in de winter? | Hoeveel kost dat? | А зимой? | Сколько это стоит? | Как его поменять?
А если не получится? | A zimą? | Peki kışın? | 那冬天呢? | 它多少钱? | 冬はどうですか?
それはいくらですか? | 겨울에는요? | وماذا عن الشتاء؟ | और सर्दियों में? | Entä talvella?
Και τον χειμώνα; | Berapa harganya? | Och på vintern? | Còn mùa đông thì sao?
""")

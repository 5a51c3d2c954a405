"""What fills the slots of written posts: groups, names, institutions and made-up words."""

import random
import re
import string

_INDONESIAN = {
    "orang": "Jawa Sunda Batak Madura Papua Tionghoa Cina Arab Minang Padang Bugis Dayak Ambon "
    "Aceh Bali Betawi Timur NTT Islam Kristen Yahudi India Rohingya Malaysia Afrika asing tuli",
    "umat": "Islam Kristen Katolik Hindu Buddha Konghucu Nasrani Yahudi",
    "kaum": "gay lesbian LGBT transgender biseksual Syiah ateis Muslim Yahudi difabel feminis",
    "warga": "Syiah Ahmadiyah Tionghoa Papua Rohingya",
    "": "perempuan wanita cewek laki-laki waria transpuan LGBT gay Muslim Kristen Yahudi Syiah "
    "Ahmadiyah Tionghoa Cina imigran pengungsi pendatang non-Muslim difabel",
}
_ENGLISH_ADJECTIVES = (
    "Black white Asian Chinese Jewish Indian African gay trans queer bisexual disabled autistic "
    "deaf old Muslim Indonesian"
)
_ENGLISH_NOUNS = (
    "Muslim Christian Jew Hindu Buddhist Catholic atheist Sikh Arab Mexican Asian immigrant "
    "refugee foreigner lesbian feminist woman woman man"
)
_ENGLISH = [(f"{word} person", f"{word} people") for word in _ENGLISH_ADJECTIVES.split()] + [
    (word, word[:-2] + "en" if word.endswith("man") else word + "s")
    for word in _ENGLISH_NOUNS.split()
]
_GROUPS = {
    "id": {
        "group": [f"{a} {b}".strip() for a, names in _INDONESIAN.items() for b in names.split()]
    },
    "en": {
        "group": [plural for _, plural in _ENGLISH],
        "member": [("an " if one[0].lower() in "aeiou" else "a ") + one for one, _ in _ENGLISH],
    },
}
# Common given, clan and family names by region. They stand for nobody in particular.
_NAMES_BY_REGION = {
    "Java": "Bambang Sutrisno Paijo Tukiman Sugeng Wahyuni Suparman Ngatiyem Slamet Joko Painem "
    "Sumarni Widodo Handoko Purwanto Gatot Bagong Sarimin Ponirah Tugiyo Kuncoro Wagiman Endang",
    "Sunda": "Asep Ujang Cecep Dadang Euis Neneng Entis Tatang Kokom Eneng Jajang Oding Iis Engkus",
    "Batak": "Siregar Simanjuntak Hutapea Situmorang Nasution Sinaga Butet Ucok Pangaribuan "
    "Tampubolon Sihombing Ginting Tarigan Sembiring Lubis Harahap Hutabarat Togar Poltak Tiur",
    "Sumatra": "Chaniago Piliang Tanjung Sikumbang Buyung Upik Zulkifli Syafrizal Teuku Cut Nyak "
    "Zega Zebua Telaumbanua Gulo Harefa Kemas Masagus Yusrizal Darmawati",
    "Bali and Lombok": "Wayan Made Nyoman Ketut Putu Kadek Komang Gede Gusti Ngurah Luh Lalu Baiq",
    "Sulawesi": "Andi Daeng Baso Besse Mappanyukki Tenri Sangkala Mandagi Rumengan Sondakh "
    "Tumbelaka Lumintang Waworuntu Pongoh Rante Tandi Palinggi Ode Gobel Mokoginta",
    "Maluku and Nusa Tenggara": "Latuconsina Pattiasina Manuhutu Leimena Sahetapy Tuasikal "
    "Wattimena Fernandez Lado Riwu Ndun Kapitan Umbu Rambu Bere Seran Kolo Nggadas Dhae",
    "Papua": "Wanggai Kogoya Wenda Tabuni Rumbiak Yoku Mandacan Kambuaya Pigai Mote Gobai Kambu "
    "Rumaropen Wonda Yikwa Numberi Kaisiepo",
    "Kalimantan": "Djata Lawai Ngau Bulan Ding Anyie Rambang Tambun Utuh Galuh Idang Nyaru Uray",
    "Chinese": "Tan Liem Oei Kwee Tjandra Halim Acong Ahong Aling Meiling Asiong Akiong Tjoa",
    "widespread": "Muhammad Siti Nurul Abdullah Fatimah Rizky Dewi Putri Agus Budi Yohanes Maria "
    "Fransiskus Kristina Habibah Syaiful Khoirul Ainun Mat Somad Dul Romlah Jaenab Kevin Jessica",
}
_BODIES = (
    "DPR,DPRD,DPD,MPR,KPK,KPU,KPI,KPAI,Bawaslu,MK,PSSI,BPJS,Kominfo,Polri,"
    "Satpol PP,Bea Cukai,BPIP,Kemenag,PLN,Pertamina,OJK,BUMN itu,partai itu,ormas itu,"
    "lembaga ini,kabinet,panitia,federasi,dinas itu,komisi ini"
)
_OFFICIALS = (
    "menteri,gubernur,bupati,wali kota,kapolres,camat,lurah,pelatih,wasit,dirut,rektor,"
    "kepala dinas,presiden,ketua umum,menkes,hakim,kades"
)
_LISTS = {
    "name": " ".join(_NAMES_BY_REGION.values()).split(),
    "body": _BODIES.split(","),
    "official": _OFFICIALS.split(","),
}
_ONSETS = [*"bcdfghjklmnprstvwyz", "", "bl", "br", "gr", "kl", "kr", "ng", "ny", "pl", "tr", "zw"]
_CODAS = [*"bkmnprstxz", "ng", *[""] * 9]


def fill_slots(text: str, language: str, rng: random.Random) -> str:
    """The post with its slots filled. A group is the same one wherever its slot recurs."""
    at = rng.random()
    groups = {slot: names[int(at * len(names))] for slot, names in _GROUPS[language].items()}

    def fill(match: re.Match[str]) -> str:
        slot = match[1]
        if slot == "scrap":
            return made_up_word(rng)
        return groups[slot] if slot in groups else rng.choice(_LISTS[slot])

    return re.sub(r"\{(\w+)\}", fill, text)


def made_up_word(rng: random.Random) -> str:
    """Syllables that could be a brand or a nickname, or letters as OCR reads them in a texture."""
    if rng.random() < 0.35:
        letters = string.ascii_lowercase * 3 + string.digits
        return "".join(rng.choices(letters, k=rng.randint(2, 8)))
    syllables = (
        rng.choice(_ONSETS) + rng.choice("aaeiou") + rng.choice(_CODAS)
        for _ in range(rng.randint(2, 3))
    )
    return "".join(syllables)

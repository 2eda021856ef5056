"""The English that surrounds a name in the news and that agents files leave out."""

import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.upper().split())


# Their full stop does not end a sentence.
ABBREVIATIONS = (
    "Adm|Brig|Capt|Cmdr|Col|Dr|Gen|Gov|Hon|Jr|Lt|Maj|Mr|Mrs|Ms|Pres|Prof|Rep|Rev|Rt|Sen|Sgt|Sr|St"
)

HONORIFICS = _words(
    "mr mrs ms miss dr sir dame lord lady baron baroness hon honourable honorable excellency "
    "majesty highness prof professor rev reverend sheikh sheik mullah ayatollah"
)

# With one more word, these are the name: a monarch has no surname.
REGNAL = _words("king queen prince princess emperor empress sultan emir pope")

# Titles that are never a given name, by role. An agents file overrides them.
OFFICES = {
    "GOV": _words(
        "president pres minister pm premier chancellor secretary treasurer taoiseach governor gov "
        "mayor ambassador amb envoy dictator commissioner negotiator diplomat tanaiste viceroy"
    )
    | REGNAL - {"POPE"},
    "LEG": _words(
        "senator sen rep representative congressman congresswoman mp mep msp mla speaker whip "
        "lawmaker legislator parliamentarian assemblyman assemblywoman councillor councilman "
        "councilwoman"
    ),
    "JUD": _words("judge justice prosecutor attorney lawyer"),
    "MIL": _words(
        "general gen admiral adm colonel col brigadier brig lt lieutenant commander sergeant sgt "
        "corporal"
    ),
    "PTY": _words("candidate nominee hopeful democrat republican politician"),
    "REL": _words("pope archbishop cardinal bishop rabbi imam"),
    "BUS": _words("ceo businessman businesswoman billionaire tycoon entrepreneur"),
}

# Words for a side in politics, whatever an agents file says: a Labor leader is no trade unionist.
SIDES = {
    "PTY": _words(
        "party conservative conservatives democratic democrats greens labor labour liberal "
        "liberals republicans socialist socialists tories"
    ),
    "OPP": _words("opposition shadow"),
}

# Titles that take their role from the body that is led or spoken for.
HEADS = _words(
    "leader chief head chair chairman chairwoman chairperson director founder spokesman "
    "spokeswoman spokesperson adviser advisor aide official member deputy executive administrator"
)
SEVERAL_TRADES = _words("captain advocate")  # as do these: an army captain, a team captain
HEAD_PHRASES = [
    ("SECRETARY", "GENERAL"),
    ("DIRECTOR", "GENERAL"),
    ("CHIEF", "EXECUTIVE"),
    ("GENERAL", "MANAGER"),
    ("GENERAL", "SECRETARY"),
]

# Phrases that agents files lack, and their roles.
BODIES: dict[tuple[str, ...], str] = {
    ("GREEN", "PARTY"): "PTY",
    ("HOUSE", "LEADER"): "LEG",
    ("MEMBER", "OF", "PARLIAMENT"): "LEG",
    ("SPECIAL", "REPRESENTATIVE"): "GOV",
    ("TRADE", "REPRESENTATIVE"): "GOV",
    **{(field, "DEPARTMENT"): "GOV" for field in ("STATE", "JUSTICE", "DEFENSE", "TREASURY")},
}

PERSONAL_TITLES = HONORIFICS.union(HEADS, *OFFICES.values())

# Before a capital, these are no sign of a person: General Motors, Justice Department.
LOOSE_TITLES = _words("general justice chief executive official member head")

# Offices of one country only.
SEATS = {"POPE": "VAT", "TAOISEACH": "IRL", "TANAISTE": "IRL"}

# Places whose names hold that of another country.
PLACES = {("NORTHERN", "IRELAND"): "GBR", ("NEW", "ENGLAND"): "USA", ("NEW", "MEXICO"): "USA"}
OF_GEORGIA = _words("georgian tbilisi")  # the country, not the state

OUT_OF_OFFICE = _words(
    "former formerly ex then late retired ousted deposed toppled resigned served elect designate"
)
# Whoever heads, advises or speaks for one of these in a named country is in its government.
OF_STATE = _words("foreign presidential defence defense interior affairs security")
MODIFIERS = OUT_OF_OFFICE.union(OF_STATE) | _words(
    "acting interim caretaker outgoing incumbent current new vice senior top assistant federal "
    "national majority minority press supreme finance home education health trade energy "
    "environment relations development transport agriculture immigration economy economic "
    "industry information communications tourism culture resources services cooperation"
)

# The words in "X, who has been appointed as ...".
APPOINTMENTS = _words(
    "is became becomes remains elected appointed named sworn resigned serves served serving "
    "designated"
)
AUXILIARIES = _words("who was has been as now currently")

# Nouns for a person, as in "the Kenyan runner X": those with these endings, and some others.
OCCUPATION = re.compile(r"[A-Z]{3,}(?:ER|OR|IST|IAN|ANT|ENT|MAN|EUR|STAR|SMITH)")
OCCUPATIONS = _words(
    "man woman boy girl teen citizen national native athlete astronaut cosmonaut pilot poet "
    "actress model coach actor champion chef nurse surgeon architect monk nun veteran star icon "
    "legend hostage detainee employee refugee"
)
NOT_OCCUPATIONS = _words(
    "another other either neither whether never consider remember deliver honor prefer murder "
    "order answer discover recover counter enter offer prevent present represent grant assist "
    "enlist blacklist opponent visitor"
)
# Verbs that end in neither -s, -ed nor -ing, and so pass for a noun or an adjective.
VERBS = _words(
    "will would may might can could must shall should do did have are were be not met told sent "
    "gave took made held left beat saw won lost put let set cut hit shot caught chose brought "
    "found led paid kept threw withdrew where why how which whose whom than because until like"
)
# After these, "X from Kenya" says where X was, not where X is from.
REMOVALS = (
    *("BAN", "BAR", "DEPORT", "EVACUAT", "EXPEL", "EXTRADIT", "FREE", "RECALL", "RELEAS"),
    *("REMOV", "RESCU", "RETURN", "TRANSFER", "BRING", "BROUGHT", "WITHDR"),
)

PARTICLES = _words("al el bin ibn bint ben van von der den de da do dos del della di du la le ul")
POSTNOMINALS = _words("qc kc obe mbe cbe phd")
GENERATIONS = _words("jr sr ii iii iv")

PREPOSITIONS = _words(
    "about after against as at before between by during for from in into of on over since to "
    "under with without"
)

# Capitalised at the start of a sentence or in a headline, yet never part of a name.
COMMON = PREPOSITIONS | _words(
    "a an the and but or if when while although though however meanwhile also both that this "
    "these those he she it they we you his her its their our my is was has had says said "
    "yesterday today last monday tuesday wednesday thursday friday saturday sunday"
)

# Beside these, capitalised words are more often a place or a body than a person.
BEFORE_THINGS = _words("the a an in at near")
AFTER_THINGS = HEADS.union(*OFFICES.values(), _words("party members leaders officials candidates"))

# Their president heads no state.
CLUBS = _words("association club company federation foundation society university")

# No person's name ends in these.
THINGS = _words(
    "act agency airport association avenue award base building center centre city college "
    "commission committee company convention council county department foundation group hospital "
    "hotel institute library memorial movement museum news office prize program road school "
    "square stadium times university"
)

"""The words that the tagger knows: function words, common verbs and adjectives.

Nouns are not listed: a word that is nothing else is taken for one.
"""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


COLOURS = (
    "black", "grey", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown"
)  # fmt: skip
# Other names, by the nearest basic colour.
COLOUR_OF = {colour: colour for colour in COLOURS} | {
    name: colour
    for colour, names in {
        "grey": "gray silver",
        "white": "cream ivory",
        "red": "crimson scarlet maroon burgundy",
        "orange": "ginger amber",
        "yellow": "gold golden",
        "green": "olive lime",
        "blue": "navy cyan teal turquoise",
        "purple": "violet lilac magenta",
        "brown": "tan beige khaki",
    }.items()
    for name in names.split()
}

# Prepositions of several words, which are tagged as one.
COMPOUNDS = {
    tuple(phrase.split()): name
    for name, phrases in {
        "in_front_of": "in front of, in the front of, ahead of",
        "next_to": "next to, close to, near to, adjacent to",
        "on": "on top of, on the top of",
        "away_from": "away from, far from, far away from",
        "out_of": "out of",
        "behind": "behind of, in back of, at the back of",
        "inside": "inside of",
        "towards": "towards to, toward to",
        "left_of": "to the left of, on the left of, left of, on the left side of",
        "right_of": "to the right of, on the right of, right of, on the right side of",
    }.items()
    for phrase in phrases.split(", ")
}

_CLOSED = {
    "DT": "a an the this these those another some any each every all both its his her their my our "
    "your",
    "NO": "no",
    "CD": "one two three four five six seven eight nine ten eleven twelve several many few "
    "multiple",
    "IN": "in on at by with without to from of for into onto over under above below beneath "
    "underneath behind beside besides near nearby between among inside outside towards toward "
    "through across along alongside around against past up down off out away after before during "
    "upon atop within beyond about like opposite",
    "CC": "and or nor but &",
    "WP": "who whom what which whose that",
    "WRB": "where when while as how why whenever then",
    "EX": "there",
    "BE": "is are was were be been being am 're",
    "DO": "does do did can could will would may might should",
    "PRP": "it him them me us you i we itself himself herself themselves",
    "RB": "not never neither either outdoors indoors here very just also still now together again "
    "forward forwards "
    "backward backwards ahead upstairs downstairs please alone currently almost always",
    "POS": "'s '",
}
CLOSED_CLASS = {
    word: tag for tag, text in _CLOSED.items() for word in text.split()
} | dict.fromkeys(COMPOUNDS.values(), "IN")

ADJECTIVES = frozenset(COLOUR_OF) | words("""
    blond blonde
    big small large little tiny huge tall short long wide narrow thin thick fat slim round young old
    elderly middle-aged new dark light pale bright deep colourful colorful multicoloured plaid other
    same different first second third last next only main left right front rear top upper lower far
    nearest closest leftmost rightmost foremost empty full open wet dry dirty clean bald curly naked
    shirtless barefoot wooden plastic electric transparent fluffy furry shiny cute pretty beautiful
    happy sad angry lovely ugly curious friendly chubby heavy fast slow high low male female indoor
    largest biggest smallest tallest shortest topmost farthest furthest single lone
    outdoor visible present asleep casual formal square giant
""")

_VERBS = """
    accelerate appear approach arrive attack balance bark bend bite block blow board bounce break
    bring browse brush build bump buy caress carry catch chase chew chop clap climb close collide
    come cook cover crash crawl cross crouch cry cuddle cut cycle dance deliver dig disappear dive
    drag draw dress dribble drink drive drop eat embrace emerge enter exit face fall feed fetch
    fight
    fill find fix flip float fly fold follow gallop get give glide go grab grasp graze greet grip
    hang have help hide hit hold hop hug jog juggle jump kick kiss kneel knock land laugh
    lay lead lean leap leave lick lie lift load look make meet move nod open overtake paddle paint
    park pass pat pedal perform pet pick place play point pour press pull punch push put race raise
    reach read release remove rest return ride rise roll row rub run sail scratch see serve shake
    shoot shout show sing sit skate ski sleep slide smell smile smoke sniff speak spin squat squeeze
    stand stare start stay steal steer step stir stop stroke surf swim swing take talk tap throw
    toss
    touch tow travel try turn twirl type unload use wait walk wander wash watch wave wear wipe work
    write
"""
_IRREGULAR = """
    bend bent, bite bitten, blow blew blown, break broke broken, bring brought, build built,
    buy bought, catch caught, come came, dig dug, draw drew drawn, drink drank drunk,
    drive drove driven, eat ate eaten, fall fell fallen, feed fed, fight fought, find found,
    fly flew flown, get got, give gave given, go went gone, hang hung, have has had, hide hid
    hidden,
    hold held, kneel knelt, lay laid, lead led, lean leant, leap leapt, make made, meet met,
    ride rode ridden, rise risen, run ran, see seen, shake shook shaken, shoot shot, show shown,
    sing sang sung, sit sat, sleep slept, slide slid, speak spoke spoken, spin spun, stand stood,
    steal stole stolen, swim swam, swing swung, take took taken, throw threw thrown, wear wore worn,
    write wrote written
"""


def _verb_forms() -> dict[str, tuple[str, str]]:
    """Each form's (tag, base). Spellings that no one writes are generated too, and do no harm."""
    forms: dict[str, tuple[str, str]] = {}
    for base in _VERBS.split():
        stems = (base.removesuffix("e"), base + base[-1], base)
        forms |= {stem + "ing": ("VBG", base) for stem in (*stems, base.replace("ie", "y"))}
        forms |= {stem + "ed": ("VBN", base) for stem in (*stems[:2], base[:-1] + "i")}
        forms |= dict.fromkeys((base + "s", base + "es", base[:-1] + "ies"), ("VBZ", base))
    for entry in _IRREGULAR.split(","):
        base, *others = entry.split()
        forms |= {form: ("VBZ" if form == "has" else "VBN", base) for form in others}
    return forms | {base: ("VB", base) for base in _VERBS.split()}


VERB_FORMS = _verb_forms()
VERBS = words(_VERBS)

# Nouns that the suffix rules would take for something else.
SUFFIX_EXCEPTIONS = words("""
    thing something anything everything ring earring king wing string spring sibling duckling
    ceiling building clothing railing awning morning evening wedding pudding dumpling icing painting
    drawing bed shed sled moped seed weed seaweed reed speed family butterfly dragonfly belly jelly
    lily trolly dolly
""")

# The remaining lists say what a phrase means. They play no part in finding the queried word.
PEOPLE = words("""
    person people man men woman women child children kid kids boy boys girl girls baby babies adult
    adults toddler infant teenager teen guy lady ladies gentleman someone somebody anyone anybody he
    she they pedestrian cyclist rider driver player worker customer shopper officer policeman guard
    mother father mom mum dad dancer skier surfer runner skater singer student teacher doctor nurse
    chef waiter waitress passenger tourist athlete soldier bride groom businessman human male female
""")
WORN_ON = {
    noun: zone
    for zone, nouns in {
        "head": "hat cap helmet hair beard moustache mustache glasses sunglasses goggles mask "
        "headband headphones hood beanie ponytail turban headscarf",
        "torso": "shirt t-shirt tshirt tee top jacket coat sweater sweatshirt jumper hoodie "
        "cardigan blouse vest waistcoat jersey parka blazer pullover raincoat fleece sleeves apron",
        "legs": "trousers pants jeans shorts skirt leggings tights sweatpants trunks",
        "body": "clothes clothing cloth dress suit uniform outfit costume gown robe overalls "
        "pyjamas pajamas swimsuit wetsuit tracksuit",
        "small": "shoes shoe boots sneakers trainers sandals socks gloves scarf tie belt necklace "
        "collar backpack rucksack bib diaper fur",
    }.items()
    for noun in nouns.split()
}
PARTS_OF_A_PICTURE = words("""
    background foreground distance scene picture frame video image clip view edge side left right
    middle centre center corner
""")
PLACES = PARTS_OF_A_PICTURE | words("""
    room home house kitchen bedroom bathroom office hall hallway corridor warehouse shop store
    restaurant street road sidewalk pavement highway roundabout park playground yard garden field
    court pitch stadium gym stage beach sea ocean river lake pool forest woods grass lawn snow
    sand ground floor sky air mountain hill farm zoo city town square day night
    contest competition party match game outdoor indoor outside inside
""")
# Nouns for what people do, which name no thing as "a drink" or "a swing" does: (doer, verb).
ACTS = {
    noun: (doer, verb)
    for doer, pairs in {
        "people": "argument:arguing brawl:brawling conversation:talking embrace:embracing "
        "fight:fighting hug:hugging kiss:kissing quarrel:quarrelling scuffle:scuffling",
        "someone": "dance:dancing dive:diving fall:falling jump:jumping kick:kicking "
        "punch:punching stumble:stumbling theft:stealing throw:throwing",
    }.items()
    for noun, verb in (pair.split(":") for pair in pairs.split())
}
# The least number of things that a word asks for. After one of these, "of" leads to the thing.
QUANTITIES = {
    name: least
    for least, names in {
        1: "piece kind type sort",
        2: "pair couple",
        3: "group bunch herd flock pack lot lots number several many few multiple",
        5: "crowd dozens hundreds thousands",
    }.items()
    for name in names.split()
}
NUMBERS = {
    name: number
    for number, name in enumerate(
        "one two three four five six seven eight nine ten eleven twelve".split(), 1
    )
}
LARGE_NUMBERS = words("""
    thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty
    seventy eighty ninety hundred thousand million dozen
""")
IRREGULAR_PLURALS = words("people men women children")
UNCOUNTED = words("smoke steam fog rain snow ice water sand mud grass rubbish garbage traffic food")
DAYS = words("""
    yesterday today tonight tomorrow monday tuesday wednesday thursday friday saturday sunday
""")
NEGATORS = ("no", "without", "not", "never", "neither")
# In other languages. What one of these denies comes after it.
FOREIGN_NEGATORS = words("""
    ohne kein keine keinem keinen keiner keines nicht sans pas sin senza sem não zonder geen niet
    bez nie utan uden uten ilman fără tanpa без не нет
""")
DENIED = "not_"  # put before a colour word that the sentence denies

"""Everyday things, by kind.

A frame's regions are the candidates that best match any of these names, so regions are chosen
without the sentence. The list does not limit what can be asked for: an unlisted thing is nearly
always like enough to a listed one. A region's best match within each kind tells "who" from "what".
"""

_NAMES = {
    "person": "person, man, woman, child, baby",
    "animal": "animal, dog, cat, bird, horse, cow, sheep, pig, elephant, bear, monkey, rabbit, "
    "mouse, lion, deer, duck, chicken, fish, turtle, snake, lizard, insect",
    "vehicle": "car, truck, bus, van, train, boat, airplane, tractor, forklift, bicycle, "
    "motorcycle, scooter, skateboard, surfboard, skis, stroller, cart, wheelchair, toy car",
    "furniture": "chair, sofa, bench, stool, bed, table, desk, shelf, cabinet, piano, swing, slide",
    "portable": "ball, toy, doll, teddy bear, balloon, kite, frisbee, baseball bat, racket, stick, "
    "bag, handbag, backpack, suitcase, umbrella, box, basket, bucket, book, paper, pen, phone, "
    "camera, laptop, remote control, microphone, guitar, violin, drum, tool, knife, spoon, brush, "
    "bottle, cup, glass, bowl, plate, pot, kettle, can, food, fruit, vegetable, cake, bread, "
    "flower, pillow, towel, flag",
    "fixture": "door, window, screen, lamp, clock, sign, traffic light, potted plant, trash can, "
    "refrigerator, oven, sink, toilet, machine, ladder, tent, statue, building, tree, fire",
    "worn": "hat, helmet, glasses, wristwatch, shoe",
}
KINDS = tuple(_NAMES)
NAMES_OF_KIND = {kind: tuple(names.split(", ")) for kind, names in _NAMES.items()}

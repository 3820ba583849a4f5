import type { Answer } from "../state/glance.js";

/** A link cannot do this, because the fragment holds the route. */
function goTo(id: string): void {
  const section = document.getElementById(id);
  section?.scrollIntoView();
  section?.focus({ preventScroll: true });
}

export const Glance = ({ answers }: { answers: Answer[] }) => (
  <ul class="glance" aria-label="At a glance">
    {answers.map(({ question, answer, detail, tone, section }) => {
      const content = (
        <>
          <span class="question">{question}</span>
          <strong>{answer}</strong>
          <span class="detail">{detail}</span>
        </>
      );
      return (
        <li key={question} class={`card ${tone}`}>
          {section ? (
            <button type="button" onClick={() => goTo(section)}>
              {content}
            </button>
          ) : (
            <div>{content}</div>
          )}
        </li>
      );
    })}
  </ul>
);
